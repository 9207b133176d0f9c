//! Whether the user's own words allow a step that takes something away.
//!
//! The model's choice is never enough, since it may mistake adding, renaming or copying for such a step. These
//! words can only stop a step. A user whose words aren't listed is told what to say.

use crate::{
    replay::{Result, Turn, fail},
    words::{QUOTES, fold, has_any, mentions},
};

const DELETING: &str = "delet*, remov*, erase, trash, bin, rid, toss, ditch, wipe, drop, scrap, discard, nuke, chuck, dump, \
    throw, kill, axe, zap, purge, rm, gone, clear, clean up, junk, shred, destroy, can go, don't need, dont need, \
    do not need, no longer need, don't want, losch*, geloscht, entfern*, weg, wegwerfen, wegschmei*, papierkorb, mull, \
    entsorg*, nicht mehr, borr*, elimin*, quit*, suprim*, tira*, papelera, basura, sobra, ya no, supprim*, effac*, cancella, \
    apag*, verwijder*, 删, 刪, 移除, 去掉, 扔, 丢, 清理, 清除, 清掉, 不要了, 不需要, 没用, 用不";
/// Further words that end a reminder, a memory or a card.
const ENDING: &str = "cancel*, stop, forget, off, no more, any more, anymore, vergiss, vergessen, absag*, abbrech*, \
    abstell*, stopp*, streich*, olvid*, anul*, deja*, dejes, oubli*, annul*, 取消, 忘, 不用, 别再, 关掉";
const CHANGING: &str = "replace*, chang*, swap*, switch*, fix*, correct*, typo, instead, cross, strike, \
    ersetz*, ander*, tausch*, korrigier*, statt, anstatt, streich*, cambi*, reemplaz*, \
    sustitu*, corrig*, correg*, en vez, en lugar, tach*, remplac*, sostitu*, substitu*, 改成, 改为, 换, 修改, \
    更正, 划掉";
/// These may also mean adding, so they allow only one figure to take the place of another.
const UPDATING: &str = "updat*, edit, aktualisier*, actualiz*, 更新";
/// Those of the words for deleting that can't also mean adding, as "drop" and "throw" can.
const REMOVING: &str = "delete, remove, erase, losch*, entfern*, borr*, elimin*, quita*, 删, 刪, 移除, 去掉";
/// Words that say that something is to go beside what is there.
const BESIDE: &str =
    "after, under, below, too, also, as well, auch, noch, unter, tambien, debajo, 也, 还, 后面, 下面";
const OVERWRITING: &str = "overwrite, replace everything, replace the content*, replace the whole, uberschreib*, sobrescrib*, \
    sobreescrib*, 覆盖";
/// Words for adding, renaming, moving, copying and keeping.
const KEEPING: &str = "add, adding, append*, put, stick, tack, jot, insert, include, rename*, call it, name it, move, copy, \
    duplicate, back up, backup, hinzu*, fug*, erganz*, anhang*, hang*, dazu, umbenenn*, benenn*, nenn*, verschieb*, \
    kopi*, anad*, agreg*, apunt*, anot*, pon, renombr*, nombre, muev*, copia*, duplic*, ajout*, renomm*, copie*, 加, 补, \
    改名, 命名, 名字, 移到, 复制, 拷贝, 备份, don't delete, not delete, nicht losch*, no borres, 别删, 不要删";
/// Before a file's name, these say that a part of the file is meant.
const WITHIN: &str = "from, off, out of, in, into, onto, on \u{1}, to \u{1}, on the, on my, to the, to my, line, word, aus, \
    von, zeile, linea, de \u{1}, de la lista, de mi lista, del archivo, 从";
/// Anywhere in a message, these say that it is about what a file holds.
const INSIDE: &str =
    "in \u{1}, from \u{1}, aus \u{1}, en \u{1}, \u{1}:, \u{1}里, \u{1} 里, \u{1}中, \u{1} 中";
const UNDOING: &str = "undo, revert, it back, that back, go back, roll back, restore, oops, mistake, ruckgangig, zuruck*, wiederher*, deshaz*, deshac*, \
    restaur*, recuper*, revier*, annul*, 撤, 恢复, 还原";
const CLAUSE_ENDS: [&str; 14] =
    [",", ";", ". ", "!", "?", "\n", "。", " and ", " then ", " und ", " dann ", " y ", "然后", "并"];
const FILE: &str = "\u{1}";
const OTHER_FILE: &str = "\u{2}";

/// Whether a name ends in something like `.txt`.
pub(super) fn has_extension(name: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(_, extension)| {
        (1..=5).contains(&extension.len())
            && extension.chars().all(|c| c.is_ascii_alphanumeric())
            && !extension.chars().all(|c| c.is_ascii_digit())
    })
}

pub(super) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub(super) fn stem(path: &str) -> &str {
    let name = file_name(path);
    name.rsplit_once('.')
        .filter(|(stem, _)| has_extension(name) && !stem.is_empty())
        .map_or(name, |(stem, _)| stem)
}

/// The folded message without its quotations, and with a mark for each file's name: words in those are no orders.
fn own_words(turn: &Turn<'_>, path: &str) -> String {
    let message = marked(&marked(&fold(turn.message()), &fold(path)), &fold(file_name(path)));
    let parts = message.split(QUOTES).enumerate();
    let unquoted: Vec<&str> =
        parts.filter(|(at, part)| at % 2 == 0 || *part == FILE).map(|(_, part)| part).collect();
    let mut words = unquoted.join(" ");
    let names = words
        .split(|c: char| !c.is_ascii_graphic())
        .map(|word| word.trim_matches(|c: char| c.is_ascii_punctuation()));
    for name in names.filter(|name| has_extension(name)).map(str::to_owned).collect::<Vec<_>>() {
        words = words.replace(&name, OTHER_FILE);
    }
    words
}

/// The text with a mark wherever it has the name as a whole.
fn marked(text: &str, name: &str) -> String {
    let mut marked = text.to_owned();
    for (at, _) in text.rmatch_indices(name) {
        let (before, from) = text.split_at(at);
        let goes_on = |rest: &str| {
            rest.strip_prefix(['.', '-', '_'])
                .unwrap_or(rest)
                .starts_with(|c: char| c.is_ascii_alphanumeric())
        };
        if !before.ends_with(|c: char| c.is_ascii_alphanumeric() || "-_".contains(c))
            && !goes_on(from.split_at(name.len()).1)
        {
            marked.replace_range(at..at + name.len(), FILE);
        }
    }
    marked
}

pub(super) fn to_delete(turn: &Turn<'_>, path: &str) -> Result<()> {
    let rid = ["deshazte de", "deshacerte de", "deshacerme de"];
    let words = rid.iter().fold(own_words(turn, path), |words, rid| words.replace(rid, "borra"));
    let is_only_deleting = !has_any(&words, KEEPING) || turn.copied.iter().any(|copied| copied == path);
    let is_described =
        turn.said().any(|said| has_any(&fold(said), &fold(stem(path))) || mentions(said, stem(path)));
    let is_meant = words.contains(FILE) || (is_described && !words.contains(OTHER_FILE));
    let asks = |clause: &str| {
        let before = clause.split(FILE).next().unwrap_or(clause);
        has_any(clause, DELETING)
            && !has_any(&format!("{before}{FILE}"), WITHIN)
            && (is_only_deleting || (clause.contains(FILE) && !has_any(clause, KEEPING)))
    };
    let clauses = CLAUSE_ENDS.iter().fold(words.clone(), |text, end| text.replace(end, "\n"));
    if is_meant
        && !has_any(&words, INSIDE)
        && clauses.lines().any(asks)
        && !turn.written.iter().any(|written| written == path)
    {
        return Ok(());
    }
    fail(format!("{path} was left as it is. If it is to be deleted, please say \"delete {path}\""))
}

pub(super) fn to_replace(turn: &Turn<'_>, path: &str, old: &str, new: &str) -> Result<()> {
    let words = own_words(turn, path);
    let are_figures = [old, new].iter().all(|text| text.contains(char::is_numeric));
    let asks =
        has_any(&words, CHANGING) || has_any(&words, REMOVING) || (are_figures && has_any(&words, UPDATING));
    let is_named = fold(turn.message()).contains(&fold(old));
    let is_allowed = if has_any(&words, KEEPING) {
        asks && is_named
    } else {
        asks || (is_named && !has_any(&words, BESIDE))
    };
    if is_allowed || new.contains(old) {
        return Ok(());
    }
    fail(format!("{path} was left as it is. To change it, please say \"replace … with … in {path}\""))
}

pub(super) fn allows_overwriting(turn: &Turn<'_>, path: &str) -> bool {
    let words = own_words(turn, path);
    let is_negated = has_any(&words, "not, don't, dont, never, without, nicht, ohne, no, sin, 不, 别");
    has_any(&words, OVERWRITING)
        && words.contains(FILE)
        && !words.contains(OTHER_FILE)
        && !has_any(&words, KEEPING)
        && !is_negated
}

/// For a reminder, a memory or a card. People end those in too many ways to list, so the plan is enough where they
/// can undo it, unless they only asked something.
pub(super) fn to_remove(turn: &Turn<'_>, what: &str) -> Result<()> {
    let words = own_words(turn, FILE);
    if has_any(&words, DELETING) || has_any(&words, ENDING) || (turn.has_tool("undo") && !turn.is_question())
    {
        return Ok(());
    }
    fail(format!("\"{what}\" was left as it is. If it is to be deleted, please say \"delete\" and what"))
}

/// Tells the user how to get back what a step has taken away.
pub(super) fn offer_undo(turn: &mut Turn<'_>) {
    if turn.has_tool("undo") {
        turn.notes.insert("Say \"undo\" to take that back.".to_owned());
    }
}

pub(super) fn to_undo(turn: &Turn<'_>) -> Result<()> {
    let words = own_words(turn, FILE);
    match has_any(&words, UNDOING) && !has_any(&words, "add, append*, rename*, copy, back up") {
        true => Ok(()),
        false => fail("nothing was changed. To take back the last change, please say \"undo\""),
    }
}
