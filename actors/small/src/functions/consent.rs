//! Whether the user's own words allow a step that takes text away.
//!
//! The model's choice is never enough, since it may mistake adding, renaming or copying for such a step. These
//! words can only stop a step. A user whose words aren't listed is told what to say.

use crate::{
    replay::{Result, Turn, fail},
    words::{fold, has_any},
};

const DELETING: &str = "delete*, remove*, erase, trash, bin, rid, toss, ditch, wipe, drop, scrap, discard, nuke, chuck, dump, \
    throw, kill, axe, zap, purge, rm, gone, clear, can go, don't need, dont need, do not need, no longer need, losch*, \
    geloscht, entfern*, weg, wegwerfen, wegschmei*, papierkorb, nicht mehr, borr*, elimin*, quit*, suprim*, tira*, \
    deshaz*, deshac*, papelera, ya no, supprim*, effac*, cancella, apag*, verwijder*, 删, 刪, 移除, 去掉, 扔, 丢, 清理, \
    清除, 不要了, 不需要, 没用, 用不";
const CHANGING: &str = "replace*, chang*, swap*, switch*, fix*, correct*, updat*, edit, typo, instead, cross, strike, \
    ersetz*, ander*, tausch*, korrigier*, aktualisier*, statt, anstatt, streich*, cambi*, reemplaz*, \
    sustitu*, corrig*, correg*, actualiz*, en vez, en lugar, tach*, remplac*, sostitu*, substitu*, 改成, 改为, 换, 修改, \
    更正, 更新, 划掉";
/// Those of the words for deleting that can't also mean adding, as "drop" and "throw" can.
const REMOVING: &str = "delete, remove, erase, losch*, entfern*, borr*, elimin*, quita*, 删, 刪, 移除, 去掉";
/// Words that say that something is to go beside what is there.
const BESIDE: &str =
    "after, under, below, too, also, as well, auch, noch, unter, tambien, debajo, 也, 还, 后面, 下面";
const OVERWRITING: &str = "overwrite, replace everything, replace the content*, replace the whole, uberschreib*, sobrescrib*, \
    sobreescrib*, 覆盖";
/// Words for adding, renaming, moving and copying.
const KEEPING: &str = "add, adding, append*, put, stick, tack, jot, insert, include, rename*, call it, name it, move, copy, \
    duplicate, back up, backup, hinzu*, fug*, erganz*, anhang*, hang*, dazu, umbenenn*, benenn*, nenn*, verschieb*, \
    kopi*, anad*, agreg*, apunt*, anot*, pon, renombr*, nombre, muev*, copia*, duplic*, ajout*, renomm*, copie*, 加, 补, \
    改名, 命名, 名字, 移到, 复制, 拷贝, 备份";
/// Before a file's name, these say that a part of the file is meant.
const WITHIN: &str =
    "from, off, out of, in, into, onto, on \u{1}, to \u{1}, line, word, aus, von, zeile, linea, 从";
const UNDOING: &str = "undo, revert, back, restore, oops, mistake, ruckgangig, zuruck*, wiederher*, deshaz*, deshac*, \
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
    let parts = message.split(['"', '“', '”', '„', '«', '»', '「', '」']).enumerate();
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
    let words = own_words(turn, path);
    let is_only_deleting = !has_any(&words, KEEPING) || turn.copied.iter().any(|copied| copied == path);
    let is_meant = words.contains(FILE) || (turn.was_said(stem(path)) && !words.contains(OTHER_FILE));
    let asks = |clause: &str| {
        let before = clause.split(FILE).next().unwrap_or(clause);
        let is_of_a_part = has_any(before, WITHIN)
            || ["里", "中"].iter().any(|within| clause.replace(' ', "").contains(&format!("{FILE}{within}")));
        has_any(clause, DELETING)
            && !is_of_a_part
            && (is_only_deleting || (clause.contains(FILE) && !has_any(clause, KEEPING)))
    };
    let clauses = CLAUSE_ENDS.iter().fold(words.clone(), |text, end| text.replace(end, "\n"));
    if is_meant && clauses.lines().any(asks) && !turn.written.iter().any(|written| written == path) {
        return Ok(());
    }
    fail(format!("{path} was left as it is. If it is to be deleted, please say \"delete {path}\""))
}

pub(super) fn to_replace(turn: &Turn<'_>, path: &str, old: &str, new: &str) -> Result<()> {
    let words = own_words(turn, path);
    let (asks, is_named) =
        (has_any(&words, CHANGING) || has_any(&words, REMOVING), fold(turn.message()).contains(&fold(old)));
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

pub(super) fn to_undo(turn: &Turn<'_>) -> Result<()> {
    let words = own_words(turn, FILE);
    match has_any(&words, UNDOING) && !has_any(&words, "add, append*, rename*, copy, back up") {
        true => Ok(()),
        false => fail("nothing was changed. To take back the last change, please say \"undo\""),
    }
}
