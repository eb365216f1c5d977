"""The generator: descriptions and headers to manifests, and manifests to C++."""
