//! The part of a long text that shows why it was found.

use super::{query::Query, terms::each_term};

/// About `max_bytes` of `text`, from where most of the query's terms stand together, with an
/// ellipsis at each cut. If it has fewer than half of them there, a hit's `passage` is shown instead. A text
/// that is no longer than that comes back whole.
pub fn snippet(text: &str, query: &str, passage: usize, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        return text.to_owned();
    }
    let lead_bytes = max_bytes / 4;
    let query = Query::of(query);
    let (matched, first_match) = densest(text, &query, max_bytes - lead_bytes);
    let is_by_meaning = passage > 0 && matched * 2 < query.terms.len();
    let start = if is_by_meaning { passage } else { first_match.saturating_sub(lead_bytes) };
    let start = start.min(text.len() - max_bytes);
    let (before, rest) = text.split_at(text.ceil_char_boundary(start));
    let (mut shown, after) = rest.split_at(rest.floor_char_boundary(max_bytes));
    // Cuts fall between words where there is a gap nearby.
    let is_short = |part: &str| part.len() < lead_bytes.min(24);
    if let Some((_, whole)) = shown.split_once(' ').filter(|(part, _)| !before.is_empty() && is_short(part)) {
        shown = whole;
    }
    if let Some((whole, _)) = shown.rsplit_once(' ').filter(|(_, part)| !after.is_empty() && is_short(part)) {
        shown = whole;
    }
    let mark = |left_out: &str| if left_out.is_empty() { "" } else { "…" };
    [mark(before), shown, mark(after)].concat()
}

/// The most different terms that a stretch of `span_bytes` has, and where the first such stretch begins.
fn densest(text: &str, query: &Query, span_bytes: usize) -> (usize, usize) {
    let mut matches = Vec::new();
    each_term(text, |offset, term| {
        matches.extend(query.terms.iter().position(|asked| *asked == term).map(|index| (offset, index)));
    });
    let mut next_of_term = vec![usize::MAX; query.terms.len()];
    let mut best = (0, 0);
    for (offset, index) in matches.into_iter().rev() {
        next_of_term[index] = offset;
        let near = next_of_term.iter().filter(|&&next| next < offset + span_bytes).count();
        if near >= best.0 {
            best = (near, offset);
        }
    }
    best
}

#[cfg(test)]
mod tests {
    use super::snippet;

    #[test]
    fn it_shows_where_the_terms_meet() {
        let filler = "lorem ipsum ".repeat(40);
        let text = format!("A gate. {filler}The gate's CODE is 4711. {filler}");
        assert_eq!(snippet(&text, "gate code", 0, 48), "…ipsum The gate's CODE is 4711. lorem ipsum…");
        assert_eq!(snippet("short", "absent", 0, 48), "short");
    }

    #[test]
    fn no_cut_splits_a_character() {
        let text = format!("{}密码{}", "日".repeat(30), "é".repeat(30));
        for max_bytes in 0..200 {
            let shown = snippet(&text, "密码", 0, max_bytes);
            assert!(max_bytes < 12 || shown.contains("密码"), "{shown}");
        }
    }
}
