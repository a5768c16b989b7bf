"""What holds inside one fetch: the scope, the patches, the counts, and whose code may be trusted. No framework."""
