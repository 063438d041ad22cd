//! Kubernetes objects, read from files.
