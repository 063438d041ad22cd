//! All that talks to the API server.

pub mod connect;
pub mod rights;
