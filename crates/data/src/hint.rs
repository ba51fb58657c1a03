//! Remedies that name a parameter, which each front end spells in its own syntax.

use std::fmt;

/// A remedy for an error or a note. Its template names parameters as `{name}` or `{name=value}`, in snake case, and
/// other jobs as `{job=name}`.
///
/// The library's messages never contain command-line flags. [`Display`](fmt::Display) gives the Rust spelling,
/// and a front end passes its own to [`format_with`](Self::format_with). Templates are static, so text from an
/// input is never interpreted as one.
///
/// ```
/// use tissuegraph_data::Hint;
///
/// let hint = Hint::new("analyse them as one tissue with {sample_key=none}");
/// assert_eq!(hint.to_string(), "analyse them as one tissue with `sample_key = none`");
/// let flags = hint.format_with(|name, value| format!("--{} {}", name.replace('_', "-"), value.unwrap()));
/// assert_eq!(flags, "analyse them as one tissue with --sample-key none");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hint(&'static str);

impl Hint {
    /// A hint from its template.
    pub const fn new(template: &'static str) -> Self {
        Self(template)
    }

    /// The text, with each placeholder replaced by `format_parameter(name, value)`.
    pub fn format_with(self, format_parameter: impl Fn(&str, Option<&str>) -> String) -> String {
        let (mut text, mut remainder) = (String::new(), self.0);
        while let Some((literal, tail)) = remainder.split_once('{')
            && let Some((placeholder, tail)) = tail.split_once('}')
        {
            text += literal;
            text += &match placeholder.split_once('=') {
                Some((name, value)) => format_parameter(name, Some(value)),
                None => format_parameter(placeholder, None),
            };
            remainder = tail;
        }
        text + remainder
    }

    /// `message`, followed by the hint if there is one, as [`format_with`](Self::format_with) spells it.
    pub fn append_to(
        message: impl fmt::Display,
        hint: Option<Self>,
        format_parameter: impl Fn(&str, Option<&str>) -> String,
    ) -> String {
        match hint {
            Some(hint) => format!("{message}; {}", hint.format_with(format_parameter)),
            None => message.to_string(),
        }
    }
}

impl fmt::Display for Hint {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.format_with(|name, value| match value {
            Some(job) if name == "job" => format!("`{job}`"),
            Some(value) => format!("`{name} = {value}`"),
            None => format!("`{name}`"),
        }))
    }
}

/// Something that the user should know, such as a choice that was made for them.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Note {
    /// What happened.
    pub message: String,
    /// How to change it.
    pub hint: Option<Hint>,
}

impl Note {
    /// A note with a remedy, given as the template of a [`Hint`].
    pub fn with_hint(message: impl Into<String>, template: &'static str) -> Self {
        Self { message: message.into(), hint: Some(Hint::new(template)) }
    }
}

impl<T: Into<String>> From<T> for Note {
    fn from(message: T) -> Self {
        Self { message: message.into(), hint: None }
    }
}

impl fmt::Display for Note {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.message)?;
        self.hint.map_or(Ok(()), |hint| write!(formatter, "; {hint}"))
    }
}
