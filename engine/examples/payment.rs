//! A payment tool that needs the user's approval for every call and never runs twice.
//!
//! Run it with `cargo run --example payment` and any model set up as for the `silica` command. Kill it
//! at any moment and run it again: a payment that may have gone out is reported, not repeated.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use silica::{
    AskHandler, Call, Engine, Output, Result, Spec, Tool, async_trait,
    commands::{Approval, Ruling},
};
use tokio::io::{AsyncBufReadExt, BufReader};

struct Pay;

#[derive(Deserialize, JsonSchema)]
struct Payment {
    /// Who is paid.
    to: String,
    /// How much, in cents.
    cents: u32,
}

#[async_trait]
impl Tool for Pay {
    type Arguments = Payment;

    // Unless `crash_kind` says otherwise, a call that has begun is never run again.
    fn spec(&self) -> Spec {
        Spec::new("pay", "Send money to someone.").approve_every_call()
    }

    async fn run(&self, call: &Call, Payment { to, cents }: Payment) -> Result<Output> {
        // A real bank would be given the key, and could later be asked about it.
        println!("paid {cents} cents to {to} (key {})", call.idempotency_key());
        Ok(json!({"paid": cents, "to": to}).into())
    }
}

struct Terminal;

#[async_trait]
impl AskHandler for Terminal {
    async fn ask(&self, question: Approval) -> Option<Ruling> {
        println!("Allow {} {}? [y/N]", question.tool, question.arguments);
        let line = BufReader::new(tokio::io::stdin()).lines().next_line().await.ok()??;
        Some(if line.trim() == "y" { Ruling::allow() } else { Ruling::deny() })
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let home = std::env::temp_dir().join("silica-payment-example");
    let engine = Engine::builder(home).tool(Pay).ask_handler(Terminal).open().await?;
    println!("{}", engine.ask("curator", "Pay 1250 cents to the bakery.").await?.reply);
    engine.shut_down().await
}
