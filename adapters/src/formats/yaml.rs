//! A YAML document as a JSON value. The values are built here from a parser's events, because the
//! light loaders expand aliases without limit and lose the spelling of a name such as `1.10`.

use std::collections::HashMap;

use granit_parser::{Event, Parser, StrInput};
use serde_json::{Map, Value};

// The limits count every copy that an alias makes: a few lines can stand for billions of nodes.
const MAX_DEPTH: usize = 64;
const MAX_NODES: usize = 250_000;
const MAX_TEXT_BYTES: usize = 64 << 20;

const MERGE_KEY: &str = "<<";

/// `None` if the text is not one valid document within the limits.
pub(crate) fn parse(yaml: &str) -> Option<Value> {
    Loader::load(yaml, infer_type)
}

/// The same, but numbers and booleans stay strings, spelled as they were written.
pub(crate) fn parse_untyped(yaml: &str) -> Option<Value> {
    Loader::load(yaml, |text| text.into())
}

/// By the rules of YAML 1.1, which Python's reader still follows.
pub(crate) fn boolean(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "yes" | "y" | "on" => Some(true),
        "false" | "no" | "n" | "off" => Some(false),
        _ => None,
    }
}

fn infer_type(text: &str) -> Value {
    let number = || text.strip_prefix('+').unwrap_or(text).replace('_', "").parse().ok();
    boolean(text).map(Value::Bool).or_else(|| number().map(Value::Number)).unwrap_or(text.into())
}

struct Loader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    /// Gives the value of a scalar that has no quotes.
    read_plain: fn(&str) -> Value,
    anchors: HashMap<usize, Value>,
    budget: Budget,
}

impl<'a> Loader<'a> {
    fn load(yaml: &'a str, read_plain: fn(&str) -> Value) -> Option<Value> {
        let parser = Parser::new_from_str(yaml.trim_start_matches('\u{feff}'));
        let budget = Budget { nodes: MAX_NODES, text_bytes: MAX_TEXT_BYTES };
        let mut loader = Self { parser, read_plain, anchors: HashMap::new(), budget };
        let mut document = Value::Null;
        loop {
            match loader.next_event()? {
                Event::StreamEnd { .. } => return Some(document),
                event if !event.is_node() => {}
                event if document.is_null() => document = loader.node(event, 0)?,
                // An empty document may follow, as after a closing `---`.
                event => loader.node(event, 0)?.as_null()?,
            }
        }
    }

    fn next_event(&mut self) -> Option<Event<'a>> {
        Some(self.parser.next()?.ok()?.0)
    }

    /// Reads the node that begins with `event`.
    fn node(&mut self, event: Event, depth: usize) -> Option<Value> {
        self.budget.spend(depth, event.scalar().map_or(0, |(text, _)| text.len()))?;
        let is_tagged_as_string = event.tag().is_some_and(|tag| tag.is_yaml_core_schema_tag("str"));
        let value = match &event {
            Event::Scalar { value, style, .. } if style.is_plain() && !is_tagged_as_string => {
                let is_null = matches!(value.as_ref(), "" | "~" | "null" | "Null" | "NULL");
                if is_null { Value::Null } else { (self.read_plain)(value) }
            }
            Event::Scalar { value, .. } => value.as_ref().into(),
            Event::SequenceStart { .. } => self.sequence(depth + 1)?,
            Event::MappingStart { .. } => self.mapping(depth + 1)?,
            Event::Alias { anchor_id, .. } => {
                self.budget.copy(self.anchors.get(anchor_id)?, depth)?
            }
            _ => return None,
        };
        if let Some(anchor) = event.anchor_id() {
            self.anchors.insert(anchor, self.budget.copy(&value, depth)?);
        }
        Some(value)
    }

    fn sequence(&mut self, depth: usize) -> Option<Value> {
        let mut items = Vec::new();
        loop {
            match self.next_event()? {
                Event::SequenceEnd { .. } => return Some(items.into()),
                event => items.push(self.node(event, depth)?),
            }
        }
    }

    fn mapping(&mut self, depth: usize) -> Option<Value> {
        let mut entries = Map::new();
        loop {
            let key = match self.next_event()? {
                Event::MappingEnd { .. } => return merge(entries),
                event => self.key(event, depth)?,
            };
            let event = self.next_event()?;
            if entries.insert(key, self.node(event, depth)?).is_some() {
                return None;
            }
        }
    }

    /// A key stays as it was written, even one such as `on` or `404`.
    fn key(&mut self, event: Event, depth: usize) -> Option<String> {
        let written = event.scalar().map(|(text, _)| text.to_owned());
        let value = self.node(event, depth)?;
        written.or_else(|| value.as_str().map(str::to_owned))
    }
}

/// `<<: *defaults` adds the entries that a mapping lacks, from one other mapping or from a list.
fn merge(mut entries: Map<String, Value>) -> Option<Value> {
    let sources = match entries.remove(MERGE_KEY) {
        None | Some(Value::Null) => Vec::new(),
        Some(Value::Array(sources)) => sources,
        Some(source) => vec![source],
    };
    for source in sources {
        let Value::Object(source) = source else { return None };
        for (key, value) in source {
            entries.entry(key).or_insert(value);
        }
    }
    Some(entries.into())
}

/// How much more a document may hold.
struct Budget {
    nodes: usize,
    text_bytes: usize,
}

impl Budget {
    fn spend(&mut self, depth: usize, text_bytes: usize) -> Option<()> {
        self.nodes = self.nodes.checked_sub(1)?;
        self.text_bytes = self.text_bytes.checked_sub(text_bytes)?;
        (depth <= MAX_DEPTH).then_some(())
    }

    fn copy(&mut self, value: &Value, depth: usize) -> Option<Value> {
        self.spend(depth, value.as_str().map_or(0, str::len))?;
        match value {
            Value::Array(items) => items.iter().map(|item| self.copy(item, depth + 1)).collect(),
            Value::Object(entries) => (entries.iter())
                .map(|(key, value)| {
                    self.spend(depth + 1, key.len())?;
                    Some((key.clone(), self.copy(value, depth + 1)?))
                })
                .collect(),
            scalar => Some(scalar.clone()),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_unquoted_scalars_get_a_type() {
        let yaml =
            "\u{feff}a: [Off, 'no', 1_000, !!str 7, 1.10, ~, 7 days]\r\n2: |\r\n  text\r\n---\r\n";
        let typed = json!({"a": [false, "no", 1000, "7", 1.1, null, "7 days"], "2": "text\n"});
        assert_eq!(parse(yaml), Some(typed));
        let untyped = json!(["Off", "no", "1_000", "7", "1.10", null, "7 days"]);
        assert_eq!(parse_untyped(yaml).unwrap()["a"], untyped);
    }

    #[test]
    fn a_merge_adds_only_what_is_missing() {
        let yaml = "a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 3, <<: [*a, *b]}\nd: {<<: *b}";
        let document = parse(yaml).unwrap();
        assert_eq!(document["c"], json!({"x": 3, "y": 1, "z": 2}));
        assert_eq!(document["d"], document["b"]);
    }

    #[test]
    fn an_invalid_document_gives_nothing() {
        for yaml in ["a: [1", "a: 1\na: 2", "a: 1\n---\nb: 2", "a: *b", "a: &a [*a]", "<<: 1"] {
            assert_eq!(parse(yaml), None, "{yaml}");
        }
    }

    #[test]
    fn aliases_and_nesting_are_followed_only_up_to_the_limits() {
        let chain = |first: &str, links: usize, aliases: usize| {
            let link = |n| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(aliases));
            format!("a0: &a0 {first}\n") + &String::from_iter((1..=links).map(link))
        };
        let megabyte = "x".repeat(1 << 20);
        for (within, beyond) in [
            (chain("x", 3, 9), chain("x", 30, 9)),
            (chain("x", 50, 1), chain("x", 100, 1)),
            (chain(&megabyte, 1, 9), chain(&megabyte, 3, 9)),
            ("- ".repeat(50), "- ".repeat(100_000)),
        ] {
            assert!(parse(&within).is_some() && parse(&beyond).is_none(), "{within:.40}");
        }
    }
}
