//! Clients for language models, and repair of what they send.
