//! What the search knows of English: which words say nothing, and which are forms of one another.

use frostem::{Algorithm, Stemmer};

const STOP_WORDS: &str = "a about after again all also am an and any are aren as at be because been before
    being both but by can could couldn d did didn do does doesn doing don during each for from had hadn has hasn have haven
    having he her here hers him his how i if in into is isn it its just ll m me might my of on or our
    re s she should shouldn so some such t than that the their them then there these they this those to too
    us ve very was wasn we were weren what when where which while who whom whose why will with would wouldn you your";

/// Words with which people frame a question. The answer need not hold them, though it may.
const FRAMING_WORDS: &str = "according ago another anything around back besides between currently describe
    described due ever find get give got going happen happened just kind kinds lately like likely made make
    many mention mentioned most much new often one other out over recent recently regarding remember said
    say since something sort still take talk talked tell thing things through time together told towards
    type types up use used want wanted way went";

/// What people call the thing that they are looking for, as in "migration bug". Its session may not.
const VAGUE_WORDS: &str = "bug bugs issue issues problem problems trouble thing things stuff";

/// What a stem can take. The stemmer decides which of the results are really forms of a word.
const ENDINGS: &str = "s es e ed ing ings y ying ies ied ly ally er ers ion ions ation ations ate ates ated
    ating ator or ors ment ments ement ements ness al als ity ities ive ives ively able ible ance ence
    ences ency encies ent ents ant ants ic ics ical ize izes ized izing ization ful ous ism";

/// Forms that no stemmer relates.
const IRREGULAR: &str = "begin began begun, break broke broken, bring brought, build built, buy bought,
    catch caught, child children, choose chose chosen, come came, draw drew drawn, drive drove driven,
    eat ate eaten, fall fell fallen, feel felt, find found, fly flew flown, forget forgot forgotten,
    freeze froze frozen, get got gotten, give gave given, go goes went gone, grow grew grown, hang hung,
    hear heard, hide hid hidden, hold held, index indices, keep kept, know knew known, lead led,
    leave left, lose lost, make made, mean meant, meet met, overwrite overwrote overwritten, pay paid,
    person people, rebuild rebuilt, rewrite rewrote rewritten, run ran, say said, see saw seen,
    sell sold, send sent, sleep slept, speak spoke spoken, spend spent, stick stuck, take took taken,
    teach taught, tell told, think thought, throw threw thrown, understand understood, win won,
    write wrote written, big bigger biggest, brief briefly, cheap cheaper cheapest cheaply,
    deep deeper deepest deeply, early earlier earliest, easy easier easiest, fast faster fastest,
    full fully, high higher highest, large larger largest, long longer longest, low lower lowest,
    new newer newest, old older oldest, quick quicker quickest, short shorter shortest,
    simple simpler simplest simply, slow slower slowest, small smaller smallest, true truly";

pub fn is_stop_word(word: &str) -> bool {
    STOP_WORDS.split_ascii_whitespace().any(|stop| stop == word)
}

pub fn is_framing_word(word: &str) -> bool {
    FRAMING_WORDS.split_ascii_whitespace().any(|framing| framing == word)
}

pub fn is_vague_word(word: &str) -> bool {
    VAGUE_WORDS.split_ascii_whitespace().any(|vague| vague == word)
}

/// Words that would be other forms of this lowercase one. Most of them do not exist.
pub fn forms(word: &str) -> Vec<String> {
    if word.len() < 2 || !word.bytes().all(|byte| byte.is_ascii_lowercase()) {
        return Vec::new();
    }
    let adjective = adjective_of(word);
    let mut forms = regular_forms(word);
    forms.extend(adjective.iter().flat_map(|adjective| regular_forms(adjective)));
    let stem = stem(adjective.as_deref().unwrap_or(word));
    let families = IRREGULAR.split(',').map(str::split_ascii_whitespace);
    for family in families.filter(|family| family.clone().any(|form| form == word || form == stem))
    {
        forms.extend(family.clone().take(1).flat_map(regular_forms));
        forms.extend(family.map(str::to_owned));
    }
    forms.sort_unstable();
    forms.dedup();
    forms.retain(|form| form != word);
    forms
}

fn regular_forms(word: &str) -> Vec<String> {
    let stem = stem(word);
    let (shortened, last) = stem.split_at(stem.len() - 1);
    let bases = [shortened.to_owned(), format!("{stem}{last}"), stem.clone()];
    let endings = || ENDINGS.split_ascii_whitespace().chain([""]);
    let candidates =
        bases.iter().flat_map(|base| endings().map(move |ending| format!("{base}{ending}")));
    let has_stem = |word: &str| self::stem(word) == stem;
    candidates
        .filter(|it| has_stem(it) || adjective_of(it).is_some_and(|it| has_stem(&it)))
        .collect()
}

/// For adverbs such as `slowly` and `lazily`, on which the stemmer leaves the ending.
fn adjective_of(adverb: &str) -> Option<String> {
    let start = adverb.strip_suffix("ly")?;
    match start.strip_suffix('i') {
        Some(start) => (start.len() >= 3).then(|| format!("{start}y")),
        None => (start.len() >= 3 && start.ends_with(['w', 'x'])).then(|| start.to_owned()),
    }
}

fn stem(word: &str) -> String {
    Stemmer::new(Algorithm::English).stem(word).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_that_only_ends_like_an_adverb_is_no_form() {
        for (word, other) in [("app", "apply"), ("rep", "reply"), ("on", "only"), ("ear", "early")]
        {
            assert!(!forms(word).iter().any(|form| form == other), "{word} has {other}");
        }
    }

    #[test]
    fn forms_are_found_from_any_one_of_them() {
        let families = [
            "migrate migrated migrating migration migrations",
            "query queries queried querying",
            "stop stopped stopping stops",
            "cache caches cached caching",
            "run ran running runs",
            "slow slowly slower slowest",
            "narrow narrowly",
            "lazy lazily",
            "family families",
            "simple simply",
        ];
        for family in families {
            for word in family.split(' ') {
                let forms = forms(word);
                for other in family.split(' ').filter(|other| *other != word) {
                    assert!(forms.iter().any(|form| form == other), "{word} lacks {other}");
                }
            }
        }
    }
}
