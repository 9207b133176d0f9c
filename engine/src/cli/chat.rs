//! `silica chat` holds a conversation with a being.

use std::ops::ControlFlow;

use silica_core::Error;
use tokio::sync::watch;

use super::{
    Failure, Outcome, Session, Style, To,
    ask::Recipient,
    inbox, input, output, parse,
    pending::{Pending, WatchScope},
    prompt::Prompt,
    question, status,
    turn_display::{Detail, TurnDisplay},
};
use crate::commands::{DefaultModel, ListTools};

const HELP: &str = "\
/new          start the conversation afresh; the old one stays in the log
/being NAME   talk to another being
/dir [PATH]   open the being in a folder, or in none
/approvals    go through the open questions
/status       show how the engine is
/help         show this
/quit         leave, as Ctrl-D does
Ctrl-C stops a turn. Pasted lines are one message, and so are lines that end in a backslash.";

struct Chat<'a> {
    session: &'a Session,
    to: Recipient,
    pending: Pending,
    prompt: Prompt,
    any_failed: bool,
}

pub async fn run(session: &Session, mut to: Recipient) -> Outcome {
    let engine = &session.engine;
    to.complete(engine).await?;
    check(session, &to).await?;
    if input::is_interactive() && to.dir.is_none() && to.conversation.is_none() {
        to.dir = super::repository::offer(engine, to.name()).await?;
    }
    greet(session, &to).await?;
    let (sender, snapshots) = watch::channel(WatchScope::Everything.fetch(engine).await?);
    let chat =
        Chat { session, to, pending: Pending::watching(snapshots), prompt: Prompt::new(), any_failed: false };
    tokio::select! {
        outcome = chat.run() => outcome,
        never = WatchScope::Everything.watch(engine, sender) => match never {},
    }
}

/// Fails if the being, the project or the folder doesn't exist.
async fn check(session: &Session, to: &Recipient) -> Outcome {
    if let Some(dir) = &to.dir
        && !input::is_dir(dir).await
    {
        return Err(Error::not_found(format!("there is no folder {}", dir.display())).into());
    }
    let list = ListTools { as_being: to.being.clone(), scenario: None, project: to.project.clone() };
    Ok(session.engine.run(list).await.map(drop)?)
}

async fn greet(session: &Session, to: &Recipient) -> Outcome {
    let model = session.engine.run(DefaultModel {}).await?;
    if input::is_interactive() {
        output::hint(&format!("{} /help lists the commands.", describe_recipient(to)));
    }
    if let Some(notice) = &model.key_notice {
        status::announce(notice);
    } else if input::is_interactive() || model.picked_because.is_some() {
        let hint = if model.picked_because.is_some() { "; `silica init` chooses one" } else { "" };
        output::hint(&format!("The default model is {}{hint}.", status::model(&model)));
    }
    Ok(())
}

fn describe_recipient(to: &Recipient) -> String {
    let project = to.project.as_ref().map(|project| format!(" about {project}")).unwrap_or_default();
    let dir = to.dir.as_ref().map(|dir| format!(", in {}", dir.display())).unwrap_or_default();
    format!("Talking to {}{project}{dir}.", to.name())
}

impl Chat<'_> {
    async fn run(mut self) -> Outcome {
        self.pending.refresh().await;
        loop {
            TurnDisplay::new(self.session, Detail::Calls).show_pending(&mut self.pending).await?;
            self.pending.mark_read(&self.session.engine).await;
            let Some(line) = self.next_line().await? else { break };
            match self.handle_line(line).await {
                Ok(ControlFlow::Continue(())) => {}
                Ok(ControlFlow::Break(())) => break,
                Err(Failure::Failed(error)) => {
                    output::note(Style::Bad, &format!("error: {error}"));
                    self.any_failed = true;
                }
                Err(failure) => return Err(failure),
            }
        }
        // A person has seen the errors; a script has only the exit code.
        if self.any_failed && !input::is_interactive() { Err(Failure::Shown) } else { Ok(()) }
    }

    /// Waits for the next line, and meanwhile shows new notices and questions.
    async fn next_line(&mut self) -> Outcome<Option<String>> {
        let Self { session, pending, prompt, .. } = self;
        let mut line = std::pin::pin!(prompt.next());
        loop {
            tokio::select! {
                line = &mut line => return Ok(line?),
                () = pending.refresh() => {}
            }
            for notice in &pending.take_notices() {
                prompt.show_above(inbox::styled(To::Stderr, notice));
            }
            while let Some(approval) = pending.next_to_mention() {
                if input::is_interactive() {
                    let mention = format!("{}. Press Enter to see it.", question::headline(&approval));
                    prompt.show_above(To::Stderr.styled(Style::Warning, &mention) + "\n");
                } else {
                    question::explain(&session.engine, &approval);
                }
            }
            pending.mark_read(&session.engine).await;
        }
    }

    async fn handle_line(&mut self, line: String) -> Outcome<ControlFlow<()>> {
        let (word, rest) = line.trim().split_once(' ').unwrap_or((line.trim(), ""));
        let rest = rest.trim();
        match word {
            "" => {}
            "/quit" | "/exit" => return Ok(ControlFlow::Break(())),
            "/help" | "/?" => output::note(Style::Plain, HELP),
            "/status" => status::run(self.session).await?,
            "/approvals" if self.pending.requeue_skipped() => {}
            "/approvals" => output::hint("No question is open."),
            "/new" => {
                self.to.start_new(&self.session.engine, (!rest.is_empty()).then(|| rest.to_owned())).await?;
                output::hint("This is a new conversation.");
            }
            "/being" => {
                // The folder was opened only to the previous being.
                let being = (!rest.is_empty()).then(|| rest.to_owned());
                self.switch_recipient(Recipient { being, ..Recipient::default() }).await?;
            }
            "/dir" => {
                let dir = (!rest.is_empty()).then(|| parse::absolute(rest)).transpose()?;
                self.switch_recipient(Recipient { dir, conversation: None, ..self.to.clone() }).await?;
            }
            _ if rest.is_empty() && is_command(word) => {
                return Err(Error::not_found(format!("there is no command {word}; /help lists them")).into());
            }
            _ => self.send(line).await?,
        }
        Ok(ControlFlow::Continue(()))
    }

    async fn switch_recipient(&mut self, to: Recipient) -> Outcome {
        check(self.session, &to).await?;
        output::hint(&describe_recipient(&to));
        self.to = to;
        Ok(())
    }

    async fn send(&mut self, message: String) -> Outcome {
        let mut display = TurnDisplay::new(self.session, Detail::for_output(self.session));
        match display.follow(self.to.ask(message), &mut self.pending).await? {
            Ok(asked) => display.reply(&asked)?,
            Err(_) if display.was_cancelled() => output::hint("Stopped."),
            Err(error) => return Err(error.into()),
        }
        if input::is_interactive() { To::Stderr.line(Style::Plain, "") } else { Ok(()) }
    }
}

/// Returns whether this is a `/command`, and not a path such as `/etc/hosts`.
fn is_command(word: &str) -> bool {
    word.strip_prefix('/').is_some_and(|name| name.chars().all(|c| c.is_ascii_alphabetic()))
}
