//! `silica inbox` prints notices and marks them as read.

use silica_events::Topic;

use super::{Outcome, Session, Style, To, output};
use crate::commands::{ListNotices, MarkRead, Notice};

#[derive(clap::Args)]
pub struct Arguments {
    /// Show the latest 1,000 notices, read or not
    #[arg(long)]
    all: bool,
    /// Leave them unread
    #[arg(long)]
    peek: bool,
}

impl Arguments {
    pub async fn run(self, Session { engine, out, .. }: &Session) -> Outcome {
        let mut notices = engine.run(ListNotices { all: self.all, ..ListNotices::default() }).await?.items;
        let show = |notices: &[Notice]| {
            notices.iter().try_for_each(|notice| To::Stdout.write_verbatim(&styled(To::Stdout, notice)))
        };
        loop {
            out.list(&notices, if self.all { "The inbox is empty." } else { "Nothing is unread." }, show)?;
            let ids: Vec<_> = notices.iter().filter(|notice| !notice.read).map(|notice| notice.id).collect();
            if self.peek || ids.is_empty() {
                return Ok(());
            }
            engine.run(MarkRead { ids }).await?;
            notices = engine.run(ListNotices::default()).await?.items;
            if self.all || notices.is_empty() {
                return Ok(());
            }
        }
    }
}

/// Formats a notice. Its text is indented, so that it can't imitate another notice.
pub fn styled(to: To, notice: &Notice) -> String {
    let (style, about) = match notice.topic {
        Topic::Failure => (Style::Bad, ", a failure"),
        Topic::Limit => (Style::Warning, ", a limit"),
        Topic::Reply => (Style::Strong, ", a reply"),
        _ => (Style::Strong, ""),
    };
    let heading = format!(
        "● {}{about}, {}",
        notice.being.as_deref().unwrap_or("Silica"),
        output::local_time(notice.time)
    );
    let text: String = notice.text.trim().lines().map(|line| format!("  {line}\n")).collect();
    format!("{}\n{}", to.styled(style, &heading), to.styled(Style::Plain, &text))
}
