//! Which language a message is in, and dates in that language.
//!
//! Unless it is told, a small model answers in the language of any example, and it garbles the dates that it translates.

use chrono::{Datelike, NaiveDate};

use crate::words::{QUOTES, fold, is_spaced};

pub(crate) const ENGLISH: &str = "English";
/// Frequent words that are rare in the other languages here. Of languages with equal counts, the first wins.
const FREQUENT: [(&str, &str); 7] = [
    (
        ENGLISH,
        "the to my i is it of and what for on at that this you do can please have with how from about when which add remind \
        i'm i've what's it's that's don't be are not but just up out off all any got get need make put where who many there \
        should into new now we our delete remember forget rename copy move list thanks btw",
    ),
    (
        "German",
        "der die das den dem ich mich mir mein meine meinen meiner ist und nicht ein eine einen bitte auf fur von zu mit wie noch \
        mal um nach im aus kann hab habe welche welcher welchen wann wo dass jeden morgen heute datei erinnere losch losche steht sind weg \
        du dir hast bin gibt wer viele tage uhr bis zum zur einem einer kannst nochmal doch auch schon alle danke schreib merk \
        soll sollte muss eigentlich vergiss erinner erinnerung erinnerungen dateien ordner loschen umbenennen benenn kopier kopiere zeig leg ruckgangig",
    ),
    (
        "Spanish",
        "el la los las que de mi mis y en un una por para es del al con lo se tengo hay cual cuando cuantos como hoy \
        manana archivo recuerdame avisame borra anade hola gracias ya donde quien dime puedes favor dias recuerda olvida pon \
        apunta crea cambia copia renombra archivos carpeta recordatorio recordatorios tablero deshaz deshacer",
    ),
    (
        "French",
        "le les des du je moi mon ma mes est et une dans pour avec sur pas quel quelle fichier demain rappelle bonjour merci",
    ),
    ("Italian", "il gli di che mio mia sono della nel per cosa quale domani oggi ricordami ciao grazie"),
    ("Portuguese", "o os meu minha nao uma em da voce qual amanha hoje arquivo lembre obrigado ola"),
    ("Dutch", "het een ik mijn van niet voor op wat naar bestand herinner"),
];
/// Each counts as one such word.
const LETTERS: [(&str, [char; 4]); 2] = [("German", ['ä', 'ö', 'ü', 'ß']), ("Spanish", ['¿', '¡', 'ñ', 'í'])];

/// The language's name in English, if the message shows it.
pub(crate) fn of(message: &str) -> Option<&'static str> {
    let text = fold(message).split(QUOTES).step_by(2).collect::<Vec<_>>().join(" ");
    let within = |first: char, last: char| text.chars().filter(|c| (first..=last).contains(c)).count();
    let words: Vec<&str> = text
        .split(|c: char| !is_spaced(c) && !"'._".contains(c))
        .map(|word| word.trim_matches('.'))
        .collect();
    let count =
        |frequent: &str| words.iter().filter(|word| frequent.split(' ').any(|known| known == **word)).count();
    let (kana, han) = (within('\u{3040}', '\u{30ff}'), within('\u{4e00}', '\u{9fff}'));
    let by_script = (if kana > 0 { "Japanese" } else { "Chinese" }, (kana + han).div_ceil(2));
    let counts = FREQUENT.iter().map(|&(language, frequent)| (language, count(frequent)));
    let by_letters = LETTERS.map(|(language, letters)| (language, usize::from(message.contains(letters))));
    let counts = counts.chain([by_script]).chain(by_letters);
    match counts.rev().max_by_key(|&(_, count)| count) {
        Some((language, 1..)) => Some(language),
        _ => message.is_ascii().then_some(ENGLISH),
    }
}

/// A date with its weekday, in the message's language if that is German, Spanish or Chinese, and otherwise in English.
pub(crate) fn date(date: NaiveDate, message: &str) -> String {
    let nth = |names: &'static str, index: u32| names.split(' ').nth(index as usize).unwrap_or_default();
    let (weekday, day, month, year) =
        (date.weekday().num_days_from_monday(), date.day(), date.month0(), date.year());
    match of(message) {
        Some("German") => {
            let weekday = nth("Montag Dienstag Mittwoch Donnerstag Freitag Samstag Sonntag", weekday);
            let month = nth(
                "Januar Februar März April Mai Juni Juli August September Oktober November Dezember",
                month,
            );
            format!("{weekday}, {day}. {month} {year}")
        }
        Some("Spanish") => {
            let weekday = nth("lunes martes miércoles jueves viernes sábado domingo", weekday);
            let month = nth(
                "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
                month,
            );
            format!("{weekday}, {day} de {month} de {year}")
        }
        Some("Chinese") => {
            format!("{year}年{}月{day}日星期{}", month + 1, nth("一 二 三 四 五 六 日", weekday))
        }
        _ => date.format("%A, %-d %B %Y").to_string(),
    }
}
