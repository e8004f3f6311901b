//! Splits a reply into text, thoughts and tool calls. A call is a Markdown fence named after a
//! tool, a line such as `@shell(id): {..}`, or an XML element.

use serde_json::{Deserializer, Value, json};

/// A fence with any other name is an ordinary code block.
const TOOLS: [&str; 9] =
    ["append", "complete", "ipython", "morph", "patch", "read", "save", "shell", "tmux"];
/// Bounds the parsing time: each unclosed fence or tag causes a search to the end of the reply.
const MAX_OPENINGS: usize = 1000;

pub(super) enum Piece<'a> {
    Text(&'a str),
    Thought(&'a str),
    Call(&'a str, Value),
}

/// A piece, and the text after it.
type Parsed<'a> = Option<(Piece<'a>, &'a str)>;

pub(super) fn pieces(reply: &str) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    let (mut pending, mut rest) = (reply, reply);
    let mut openings = 0;
    while !rest.is_empty() && openings < MAX_OPENINGS {
        openings += usize::from(rest.starts_with(['`', '@', '<']));
        match fence(rest).or_else(|| native_call(rest)).or_else(|| element(rest)) {
            Some((Piece::Text(_), after)) => rest = after,
            Some((piece, after)) => {
                pieces.extend([Piece::Text(&pending[..pending.len() - rest.len()]), piece]);
                (pending, rest) = (after, after);
            }
            None => rest = rest.split_once('\n').map_or("", |(_, after)| after),
        }
    }
    pieces.push(Piece::Text(pending));
    pieces
}

/// Parses a fenced block. Inside it, a fence with a name opens a nested block, as when a Markdown
/// file is saved.
fn fence(text: &str) -> Parsed<'_> {
    let (opening, inside) = text.split_once('\n').filter(|_| text.starts_with("```"))?;
    let info = opening.trim_start_matches('`');
    let ticks = &opening[..opening.len() - info.len()];
    let (mut depth, mut length) = (1, 0);
    for line in inside.split_inclusive('\n') {
        match line.strip_prefix(ticks).map(|name| name.trim_start_matches('`').trim()) {
            Some("") => depth -= 1,
            Some(_) => depth += 1,
            None => {}
        }
        if depth == 0 {
            let (tool, argument) = info.trim().split_once(' ').unwrap_or((info.trim(), ""));
            let body = &inside[..length];
            let piece =
                if TOOLS.contains(&tool) { call(tool, argument, body) } else { Piece::Text(body) };
            return Some((piece, &inside[length + line.len()..]));
        }
        length += line.len();
    }
    None
}

fn native_call(text: &str) -> Parsed<'_> {
    let (head, _) = text.strip_prefix('@')?.lines().next()?.split_once("): {")?;
    let (tool, _id) = head.split_once('(').filter(|_| !head.contains(' '))?;
    let json = &text["@".len() + head.len() + "): ".len()..];
    let mut values = Deserializer::from_str(json).into_iter();
    Some((Piece::Call(tool, values.next()?.ok()?), &json[values.byte_offset()..]))
}

fn element(text: &str) -> Parsed<'_> {
    let (tag, _, inside, after) = split_element(text)?;
    let piece = match tag {
        "think" | "thinking" => Piece::Thought(inside),
        "tool-use" | "function_calls" => match split_element(inside.trim_start())? {
            ("invoke", tool, body, _) => call(tool, "", body),
            (tool, argument, body, _) => call(tool, argument, body),
        },
        _ => return None,
    };
    Some((piece, after))
}

/// The tag, the first attribute's value, the content, and the text after the element.
fn split_element(text: &str) -> Option<(&str, &str, &str, &str)> {
    let (opening, rest) = text.strip_prefix('<')?.split_once('>')?;
    let tag = opening.split(' ').next()?;
    let (inside, after) = rest.split_once(&format!("</{tag}>"))?;
    Some((tag, opening.split(['"', '\'']).nth(1).unwrap_or_default(), inside, after))
}

fn call<'a>(tool: &'a str, argument: &str, body: &str) -> Piece<'a> {
    let body = body.trim_matches('\n');
    let arguments = match tool {
        "shell" => json!({"command": body.trim()}),
        "save" => json!({"path": argument, "content": format!("{body}\n")}),
        "append" | "patch" => json!({"path": argument, "content": body}),
        _ => json!([argument, body]),
    };
    Piece::Call(tool, arguments)
}
