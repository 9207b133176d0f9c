//! search

pub async fn run(_scale: f64) {}
