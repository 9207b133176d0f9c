//! The price table of one home: the bundled one, or a newer one that the user has downloaded.

#![allow(clippy::disallowed_methods, reason = "it touches only the home's table of prices")]

use silica_events::Way;
use silica_models::{Listing, PriceTable};

use crate::{Core, Error, Result, outbound::Sending};

const FILE: &str = "prices.tsv";

/// The downloaded table, unless there is none or this build's is newer.
pub async fn downloaded_prices(core: &Core) -> Option<PriceTable> {
    PriceTable::newer_than_bundled(tokio::fs::read_to_string(core.home.root().join(FILE)).await.ok()?)
}

/// Returns a model's entry in the price table. A model that the downloaded table lacks keeps its bundled
/// entry.
pub async fn listing(core: &Core, vendor: Option<&str>, model: &str) -> Option<Listing> {
    let downloaded = downloaded_prices(core).await.and_then(|table| table.find(vendor, model));
    downloaded.or_else(|| PriceTable::BUNDLED.find(vendor, model))
}

/// Downloads the table anew. It applies from the next model call on.
pub async fn update_prices(core: &Core, url: &str) -> Result<PriceTable> {
    // A query may hold a key.
    let sending = Sending::new(Way::Download, url.split('?').next().unwrap_or_default());
    let mut sent = sending.action("GET").record(core).await?;
    let table = PriceTable::download(url, core.clock().now().to_utc().date_naive()).await;
    let table = table.inspect_err(|error| sent.failed(error));
    let table = table.map_err(|error| Error::failed(format!("the prices stay as they were: {error}")))?;
    let file = core.home.root().join(FILE);
    let draft = file.with_extension(uuid::Uuid::new_v4().to_string());
    let saved = async {
        tokio::fs::write(&draft, table.text()).await?;
        tokio::fs::rename(&draft, &file).await
    };
    saved.await.map_err(|error| Error::failed(format!("can't write {}: {error}", file.display())))?;
    core.models().forget_all();
    Ok(table)
}
