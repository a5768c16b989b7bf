"""A count of workers that follows the loop, for any framework."""
