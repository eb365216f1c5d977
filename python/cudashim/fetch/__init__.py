"""`toolkit --fetch`: NVIDIA's compiler and the headers of its libraries, kept in a cache."""
