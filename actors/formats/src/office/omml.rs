//! Office's formulas as MathML.

use super::xml::{Element, Lookup};
use crate::markdown::escape;

pub(super) fn convert(formula: Element<'_>) -> String {
    let lines = formula.below("oMath").map(|line| format!("<math>{}</math>", mathml(line)));
    lines.collect::<Vec<_>>().join("<br>")
}

fn mathml(node: Element<'_>) -> String {
    let row = |content: String| format!("<mrow>{content}</mrow>");
    let part = |name| row(node.all(name).map(mathml).collect());
    let tag = |tag: &str, parts: &[String]| format!("<{tag}>{}</{tag}>", parts.concat());
    let written = |path, usual| escape(node.value(path).unwrap_or(usual));
    let sign = |path, usual| tag("mo", &[written(path, usual)]);
    match node.name() {
        "t" => tag("mtext", &[escape(&node.words())]),
        "del" => String::new(),
        "f" if node.value("fPr/type") == Some("noBar") => {
            format!("<mfrac linethickness=0>{}{}</mfrac>", part("num"), part("den"))
        }
        "f" => tag("mfrac", &[part("num"), part("den")]),
        "sSup" => tag("msup", &[part("e"), part("sup")]),
        "sSub" => tag("msub", &[part("e"), part("sub")]),
        "sSubSup" => tag("msubsup", &[part("e"), part("sub"), part("sup")]),
        "sPre" => tag("msubsup", &[row(String::new()), part("sub"), part("sup")]) + &part("e"),
        "limLow" => tag("munder", &[part("e"), part("lim")]),
        "limUpp" => tag("mover", &[part("e"), part("lim")]),
        "acc" => part("e") + &sign("accPr/chr", "\u{302}"),
        "bar" => part("e") + "<mo>\u{305}</mo>",
        "rad" if node.at("deg").is_some_and(|it| it.below("t").next().is_some()) => {
            tag("mroot", &[part("e"), part("deg")])
        }
        "rad" => tag("msqrt", &[part("e")]),
        "nary" => tag("munderover", &[sign("naryPr/chr", "∫"), part("sub"), part("sup")]) + &part("e"),
        "func" if node.at("e/f").is_some() => part("fName") + &tag("mfenced", &[part("e")]),
        "func" => part("fName") + "<mspace></mspace>" + &part("e"),
        "d" => {
            let parts: Vec<String> = node.all("e").map(mathml).collect();
            sign("dPr/begChr", "(") + &parts.join(&sign("dPr/sepChr", "|")) + &sign("dPr/endChr", ")")
        }
        "eqArr" if node.all("e").count() == 1 => part("e"),
        "m" | "eqArr" => tag("mtable", &[node.children().map(mathml).collect()]),
        "mr" => tag("mtr", &[node.children().map(mathml).collect()]),
        "e" => row(node.children().map(mathml).collect()),
        _ => node.children().map(mathml).collect(),
    }
}
