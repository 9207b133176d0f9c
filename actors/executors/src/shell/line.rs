//! Splitting a command line into the simple commands that the gate judges.
//!
//! A parser that reads a line differently from the shell lets a command past the gate. So this one accepts only
//! a small part of the shell's language, and a line with anything else is judged as a whole.

const MAX_DEPTH: usize = 16;
const MAX_PARTS: usize = 64;
/// Words that are syntax, that run the rest of the line, or that change what later words mean.
const RESERVED: &str = "alias builtin case command coproc declare do done elif else enable esac eval exec export fi \
                        for function hash if in let local readonly select set shopt then time trap typeset until while";
/// Characters that the shell expands where they are not quoted.
const EXPANDING: [char; 7] = ['*', '?', '[', '{', '$', '`', '~'];

/// A program with its arguments.
#[derive(Debug, PartialEq, Eq)]
pub struct Part {
    /// A word that could be expanded is given as it is written, so that `'*'` differs from `*`.
    pub words: Vec<String>,
    /// How many words at the start reach the program as they stand.
    pub fixed: usize,
}

impl Part {
    /// The part that stands for a whole line.
    pub fn whole(line: &str) -> Self {
        Self { words: ["sh", "-c", line].map(str::to_owned).into(), fixed: 3 }
    }
}

/// Every command that a line can run, if the line does nothing but run them.
pub fn parts(line: &str) -> Option<Vec<Part>> {
    let mut parser = Parser { rest: line, parts: Vec::new() };
    parser.list(0)?;
    (parser.rest.is_empty() && (1..=MAX_PARTS).contains(&parser.parts.len())).then_some(parser.parts)
}

struct Parser<'a> {
    rest: &'a str,
    parts: Vec<Part>,
}

impl<'a> Parser<'a> {
    fn eat(&mut self, token: &str) -> bool {
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn take_while(&mut self, fits: impl Fn(char) -> bool) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_at(self.rest.find(|c| !fits(c)).unwrap_or(self.rest.len()));
        taken
    }

    fn next(&mut self) -> Option<char> {
        let mut characters = self.rest.chars();
        let next = characters.next();
        self.rest = characters.as_str();
        next
    }

    fn skip_blanks(&mut self) {
        while self.eat(" ") || self.eat("\t") || self.eat("\\\n") {}
    }

    fn is_at_end_of_word(&self) -> bool {
        self.rest.is_empty() || self.rest.starts_with([' ', '\t', '\n', ';', '&', '|', ')'])
    }

    /// Reads commands and the operators between them, up to the end or a `)`.
    fn list(&mut self, depth: usize) -> Option<()> {
        // `((` begins arithmetic.
        if depth > MAX_DEPTH || depth > 0 && self.rest.starts_with('(') {
            return None;
        }
        loop {
            self.skip_blanks();
            if self.rest.is_empty() || self.rest.starts_with(')') {
                return Some(());
            } else if depth == 0 && self.eat("#") {
                self.take_while(|c| c != '\n');
            } else if self.eat("(") {
                self.list(depth + 1)?;
                self.eat(")").then_some(())?;
            } else if self.rest.starts_with("&>")
                || ![";", "&", "|", "\n"].iter().any(|token| self.eat(token))
            {
                self.command(depth)?;
            }
        }
    }

    fn command(&mut self, depth: usize) -> Option<()> {
        let mut part = Part { words: Vec::new(), fixed: 0 };
        loop {
            self.skip_blanks();
            if self.harmless_redirection() {
                continue;
            } else if self.eat("<<'") {
                self.quoted_here_document()?;
                break;
            } else if self.is_at_end_of_word() && !self.rest.starts_with("&>") || self.rest.starts_with('#') {
                break;
            }
            let (word, is_fixed) = self.word(depth)?;
            part.fixed += usize::from(is_fixed && part.fixed == part.words.len());
            part.words.push(word);
        }
        let is_program = |name: &String| {
            name.chars().all(|c| c.is_alphanumeric() || "_-+./".contains(c))
                && !RESERVED.split_whitespace().any(|reserved| reserved == name)
        };
        match part.words.as_slice() {
            [cd, folder]
                if cd == "cd"
                    && part.fixed == 2
                    && !folder.starts_with(['/', '-'])
                    && !folder.contains("..") => {}
            [program, ..] if part.fixed > 0 && is_program(program) => self.parts.push(part),
            _ => return None,
        }
        Some(())
    }

    /// Reads a redirection that touches no file.
    fn harmless_redirection(&mut self) -> bool {
        let before = self.rest;
        let _ = self.eat("1") || self.eat("2") || self.rest.starts_with("&>") && self.eat("&");
        let is_harmless = [">&1", ">&2", ">/dev/null", "> /dev/null", "</dev/null", "< /dev/null"]
            .iter()
            .any(|redirection| self.eat(redirection));
        if !(is_harmless && self.is_at_end_of_word()) {
            self.rest = before;
        }
        self.rest.len() < before.len()
    }

    /// Reads the rest of `<<'TAG'`, whose lines are plain text. Inside `$( )`, bash also ends it at `TAG)`.
    fn quoted_here_document(&mut self) -> Option<()> {
        let tag = self.take_while(|c| c.is_ascii_alphanumeric() || c == '_');
        (!tag.is_empty() && self.eat("'\n")).then_some(())?;
        while !self.eat(tag) {
            self.take_while(|c| c != '\n');
            self.next()?;
        }
        (self.rest.is_empty() || self.rest.starts_with('\n')).then_some(())
    }

    /// Reads a word, and says whether it reaches the program as it stands.
    fn word(&mut self, depth: usize) -> Option<(String, bool)> {
        let (start, mut text, mut is_fixed, mut is_quoted) = (self.rest, String::new(), true, false);
        while is_quoted || !self.is_at_end_of_word() {
            match self.next()? {
                '"' => is_quoted = !is_quoted,
                '\'' if !is_quoted => {
                    text += self.take_while(|c| c != '\'');
                    self.next()?;
                }
                '\\' => match self.next()? {
                    '\n' => return None,
                    escaped if is_quoted && !"$`\"\\".contains(escaped) => text.extend(['\\', escaped]),
                    escaped => text.push(escaped),
                },
                '$' => {
                    self.expansion(depth)?;
                    is_fixed = false;
                }
                '`' => return None,
                '<' | '>' | '(' if !is_quoted => return None,
                other => {
                    // A tilde is expanded only at the start of a word or a value, so not in `HEAD~1`.
                    let is_plain_tilde = other == '~' && !text.is_empty() && !text.ends_with(['=', ':']);
                    is_fixed &= is_quoted || is_plain_tilde || !EXPANDING.contains(&other);
                    text.push(other);
                }
            }
        }
        let written = start.get(..start.len() - self.rest.len()).filter(|written| !written.is_empty())?;
        let is_unmistakable = is_fixed && !text.contains(EXPANDING);
        Some((if is_unmistakable { text } else { written.to_owned() }, is_fixed))
    }

    /// Reads what follows a `$`: commands in brackets, or a variable's plain name.
    fn expansion(&mut self, depth: usize) -> Option<()> {
        if self.eat("(") {
            self.list(depth + 1)?;
            return self.eat(")").then_some(());
        }
        let has_braces = self.eat("{");
        let is_named =
            self.eat("?") || !self.take_while(|c| c.is_ascii_alphanumeric() || c == '_').is_empty();
        (is_named && (!has_braces || self.eat("}"))).then_some(())
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    fn words(line: &str) -> Option<String> {
        Some(parts(line)?.iter().map(|part| part.words.join(",")).collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn a_line_is_judged_by_its_parts_only_if_it_does_nothing_else() {
        for (line, expected) in [
            ("git  commit -m 'a; b' --author=\"Zoë Z\"\n", "git,commit,-m,a; b,--author=Zoë Z"),
            ("git status && git diff HEAD~1 2>&1 | head -5 # note", "git,status git,diff,HEAD~1 head,-5"),
            ("git log -- *.py '*.rs' &>/dev/null", "git,log,--,*.py,'*.rs'"),
            ("git log \"$(touch x)\"", "touch,x git,log,\"$(touch x)\""),
            ("(cd src && make \\\n all) &", "make,all"),
            ("cd .. ; ls", "cd,.. ls"),
            ("git a\n\\touch x", "git,a touch,x"),
            ("git commit -F - <<'END'\n`a`; b\nEND\ntouch x", "git,commit,-F,- touch,x"),
        ] {
            assert_eq!(words(line).as_deref(), Some(expected), "{line}");
        }
        let whole = "git `a`|git a > b|git a &> b|git a >/dev/nullx|git <(a)|A=1 git|git 'a|eval git|$A|g*|git ${a:=b}|\
                     git $((a))|((a))|git $'a'|f() (a)|{ git; }|for a in b; do c; done|git <<E\n`a`\nE|cd a|\
                     git $(a <<'E'\nE)\nb\nE\n)";
        for line in whole.split('|') {
            assert_eq!(words(line), None, "{line}");
        }
    }

    #[test]
    fn bash_runs_no_program_that_the_parser_missed() {
        const PIECES: [&str; 28] = [
            " a", " a", "b", " b", " ", ";", "&", "|", "\n", "\\", "'", "\"", "$(", ")", "(", "#", "$x", "{",
            "}", ",", " 2>&1", " <<'E'\n", "\nE", "\\\n", "=", "`", "\r", "!",
        ];
        let (mut seed, mut checked) = (1u64, 0);
        let mut random = || {
            seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            (seed >> 33) as usize
        };
        while checked < 400 {
            let line: String =
                std::iter::once("a ").chain((0..random() % 12).map(|_| PIECES[random() % 28])).collect();
            let Some(parts) = parts(&line) else { continue };
            // No program can be found, so bash calls this function in place of each.
            let script = "PATH=/nonexistent; exec 3>&1; command_not_found_handle() { printf '%s\\0' \"$1\" >&3; }; eval \"$1\"";
            let Ok(ran) = Command::new("bash").args(["-c", script, "bash", &line]).output() else { return };
            for program in String::from_utf8_lossy(&ran.stdout).split_terminator('\0') {
                assert!(parts.iter().any(|part| part.words[0] == program), "{line:?} runs {program:?}");
            }
            checked += 1;
        }
    }
}
