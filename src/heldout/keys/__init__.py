"""Group keys and time keys: parsing, hashing, factorization and connected components."""
