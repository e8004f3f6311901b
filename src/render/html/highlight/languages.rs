//! What the lexer needs to know of each language.

pub(super) struct Language {
    /// What a code fence may call it, with spaces between.
    names: &'static str,
    pub line_comments: &'static [&'static str],
    pub block_comment: Option<(&'static str, &'static str)>,
    /// The longest first.
    pub quotes: &'static [&'static str],
    /// Whether `\"` stays inside a string.
    pub has_escapes: bool,
    /// With spaces between.
    keywords: &'static str,
    ignores_case: bool,
}

impl Language {
    pub fn named(name: &str) -> Option<&'static Self> {
        LANGUAGES.iter().find(|language| language.names.split(' ').any(|it| it == name))
    }

    pub fn has_keyword(&self, word: &str) -> bool {
        let is_word = |it: &str| it == word || (self.ignores_case && it.eq_ignore_ascii_case(word));
        // Most words are no keywords, and one search shows that sooner than a comparison with each.
        (self.ignores_case || self.keywords.contains(word)) && self.keywords.split(' ').any(is_word)
    }
}

const LIKE_C: Language = Language {
    names: "",
    line_comments: &["//"],
    block_comment: Some(("/*", "*/")),
    quotes: &["\""],
    has_escapes: true,
    keywords: "",
    ignores_case: false,
};

const LIKE_SHELL: Language =
    Language { line_comments: &["#"], block_comment: None, quotes: &["\"", "'"], ..LIKE_C };

const LANGUAGES: &[Language] = &[
    Language {
        names: "c h cpp c++ cc hpp objc",
        keywords: "auto bool break case catch char class const constexpr continue default define delete do \
            double else enum extern false float for goto if include inline int long namespace new NULL \
            nullptr override private protected public return short sizeof static struct switch template \
            this throw true try typedef typename union unsigned using virtual void while",
        ..LIKE_C
    },
    Language {
        names: "java cs csharp c# kotlin kt scala swift dart groovy",
        quotes: &["\"\"\"", "\""],
        keywords: "abstract async await bool boolean break case catch class const continue def default do \
            double else enum extends false final finally for foreach fun func guard if implements import in \
            int interface let long namespace new nil null object override package private protected public \
            return static struct super switch this throw throws true try using val var void when while",
        ..LIKE_C
    },
    Language {
        names: "go golang",
        quotes: &["\"", "`"],
        keywords: "break case chan const continue default defer else fallthrough false for func go goto if \
            import interface iota map nil package range return select struct switch true type var",
        ..LIKE_C
    },
    Language {
        names: "rust rs",
        keywords: "as async await break const continue crate dyn else enum extern false fn for if impl in let \
            loop match mod move mut pub ref return self Self static struct super trait true type unsafe use \
            where while",
        ..LIKE_C
    },
    Language {
        names: "javascript js jsx mjs cjs typescript ts tsx",
        quotes: &["\"", "'", "`"],
        keywords: "as async await break case catch class const continue default delete do else enum export \
            extends false finally for from function if implements import in instanceof interface let new \
            null of private readonly return static super switch this throw true try type typeof undefined \
            var void while yield",
        ..LIKE_C
    },
    Language {
        names: "php",
        line_comments: &["//", "#"],
        quotes: &["\"", "'"],
        keywords: "as break case catch class const continue echo else elseif extends false fn for foreach \
            function if implements match namespace new null private protected public return static switch \
            throw true try use while",
        ..LIKE_C
    },
    Language { names: "json jsonc jsonl json5", keywords: "false null true", ..LIKE_C },
    Language {
        names: "css scss less",
        quotes: &["\"", "'"],
        keywords: "important import media",
        ..LIKE_C
    },
    Language {
        names: "html xml svg",
        line_comments: &[],
        block_comment: Some(("<!--", "-->")),
        has_escapes: false,
        ..LIKE_C
    },
    Language {
        names: "python py python3",
        quotes: &["\"\"\"", "'''", "\"", "'"],
        keywords: "and as assert async await break class continue def del elif else except False finally for \
            from global if import in is lambda None nonlocal not or pass raise return True try while with \
            yield",
        ..LIKE_SHELL
    },
    Language {
        names: "ruby rb",
        keywords: "and begin case class def do else elsif end ensure false if in module next nil not or raise \
            require rescue return self then true unless until when while yield",
        ..LIKE_SHELL
    },
    Language {
        names: "sh bash zsh shell fish",
        keywords: "case do done elif else end esac export fi for function if in local return then until while",
        ..LIKE_SHELL
    },
    Language {
        names: "powershell pwsh ps1",
        block_comment: Some(("<#", "#>")),
        has_escapes: false,
        keywords: "break catch continue else elseif finally for foreach function if in param return switch \
            throw try while",
        ignores_case: true,
        ..LIKE_SHELL
    },
    Language {
        names: "dockerfile docker",
        keywords: "ADD ARG AS CMD COPY ENTRYPOINT ENV EXPOSE FROM HEALTHCHECK LABEL RUN USER VOLUME WORKDIR",
        ..LIKE_SHELL
    },
    Language {
        names: "yaml yml toml ini hcl terraform make makefile",
        quotes: &["\"\"\"", "\"", "'"],
        keywords: "false null true",
        ..LIKE_SHELL
    },
    Language {
        names: "sql sqlite postgresql mysql",
        line_comments: &["--"],
        quotes: &["'"],
        has_escapes: false,
        keywords: "add alter and as begin by case commit create default delete desc distinct drop else end \
            exists from group having in index inner insert into is join key left like limit not null on or \
            order primary references select set table then union unique update values when where with",
        ignores_case: true,
        ..LIKE_C
    },
    Language {
        names: "lua",
        line_comments: &["--"],
        block_comment: Some(("--[[", "]]")),
        keywords: "and break do else elseif end false for function if in local nil not or repeat return then \
            true until while",
        ..LIKE_SHELL
    },
];
