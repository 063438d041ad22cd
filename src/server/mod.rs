//! The HTTPS and probe listeners.
