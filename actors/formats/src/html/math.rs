//! MathML as one line of text.

use htmd::node::Node;

use super::node::{self, children};
use crate::markdown::one_line;

/// The formula's TeX between dollar signs if it carries that, and otherwise a form such as `(a+b)/2`.
pub(super) fn convert(math: &Node<'_>) -> String {
    let is_tex = |node: &Node<'_>| {
        node::is(node, &["annotation"]) && node::attribute(node, "encoding").ends_with("tex")
    };
    let tex = math.find(is_tex).map(|tex| one_line(&node::text(&tex))).filter(|tex| !tex.is_empty());
    let formula = match tex {
        Some(tex) => {
            let bare = tex.strip_prefix("{\\displaystyle ").and_then(|rest| rest.strip_suffix('}'));
            format!("${}$", bare.unwrap_or(&tex).trim())
        }
        None => one_line(&linear(math)),
    };
    if node::attribute(math, "display") == "block" { format!("\n\n{formula}\n\n") } else { formula }
}

fn linear(node: &Node<'_>) -> String {
    let parts: Vec<String> = children(node).map(|child| linear(&child)).collect();
    let part = |index: usize| parts.get(index).map_or("", |part| part.trim());
    let script = |sign: &str, index| match part(index) {
        "" => String::new(),
        script => format!("{sign}{} ", group(script)),
    };
    let written = |name, usual: &str| node.attr(name).map_or(usual.to_owned(), |value| value.to_string());
    match node.tag_name().unwrap_or_default() {
        "annotation" | "annotation-xml" | "mphantom" => String::new(),
        "mspace" => " ".to_owned(),
        "mfrac" if written("linethickness", "").trim_end_matches(char::is_alphabetic) == "0" => {
            format!("{}; {}", part(0), part(1))
        }
        "mfrac" => format!(" {}/{} ", operand(part(0)), operand(part(1))),
        "msqrt" => format!("√({})", parts.concat().trim()),
        "mroot" => format!("({})^(1/{})", part(0), operand(part(1))),
        "msup" | "mover" => base(part(0)) + &script("^", 1),
        "msub" | "munder" => base(part(0)) + &script("_", 1),
        "msubsup" | "munderover" => base(part(0)) + script("_", 1).trim_end() + &script("^", 2),
        "mfenced" => written("open", "(") + parts.join(", ").trim() + &written("close", ")"),
        "mtable" => format!("[{}]", parts.join("; ")),
        "mtr" | "mlabeledtr" => parts.join(", "),
        // The invisible operators stand for a function's application and for a product.
        _ if parts.is_empty() => match node::text(node).replace(['\u{2061}', '\u{2062}'], " ") {
            name if node::is(node, &["mi"]) && name.trim().chars().count() > 1 => {
                format!(" {} ", name.trim())
            }
            text if node::is(node, &["mtext"]) || text == " " => text,
            text => text.trim().to_owned(),
        },
        _ => parts.concat(),
    }
}

/// Puts an exponent or an index in brackets, unless it is one number or one word.
pub(super) fn group(text: &str) -> String {
    let is_word = text.chars().count() == 1 || text.chars().all(char::is_alphabetic);
    let is_number = text.trim_start_matches(['-', '−']).chars().all(|c| c.is_ascii_digit());
    if is_word || is_number { text.to_owned() } else { format!("({text})") }
}

/// Puts a side of a fraction in brackets, unless it is one number or one letter.
fn operand(text: &str) -> String {
    let is_single = text.chars().count() == 1 || text.chars().all(|c| c.is_ascii_digit() || c == '.');
    if is_single { text.to_owned() } else { format!("({text})") }
}

/// Puts what a script is attached to in brackets, if it has an operator outside brackets of its own.
fn base(text: &str) -> String {
    let is_bracketed = text.starts_with(['(', '[']) && text.find([')', ']']) == Some(text.len() - 1);
    let is_bare = text.chars().count() < 2 || !text.contains(['+', '-', '−', '/', '^', '×', '=']);
    if is_bracketed || is_bare { text.to_owned() } else { format!("({text})") }
}
