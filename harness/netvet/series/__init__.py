"""Mail, files and manifests in, a Series out."""
