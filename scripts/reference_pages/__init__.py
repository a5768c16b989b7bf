"""The pages of the manual that are made from the product itself."""
