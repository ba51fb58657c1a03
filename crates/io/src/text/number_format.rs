//! Distinguishes numeric columns from label columns, and parses locale-specific number formats.

use rustc_hash::FxHashSet;
use tissuegraph_data::Labels;

use crate::conventions::positions::is_coordinate;

/// A column with more distinct values is numeric.
const MAX_LABEL_COUNT: usize = 1000;
/// The final words of conventional names of label columns.
const LABEL_WORDS: &str = "annotation barcode batch class cluster clusters condition domain donor group id ident \
    label labels layer leiden louvain name niche patient region sample section slice slide subcluster subtype \
    truth type";

fn is_label_name(column: &str) -> bool {
    let column = column.to_lowercase();
    let mut words =
        column.split(|character: char| !character.is_alphabetic()).filter(|word| !word.is_empty());
    words.next_back().is_some_and(|last| LABEL_WORDS.split_whitespace().any(|word| word == last))
}

/// Whether a column whose fields all parse as numbers contains labels, such as `1.1` and `1.10`, that parsing would
/// alter. That is the case if two spellings have one value, if trailing zeros occur with varying numbers of decimals,
/// which no number format writes, or if the column has a conventional name of labels.
pub fn has_numeric_labels<'a>(column: &str, fields: impl Iterator<Item = &'a str>) -> bool {
    let mut spellings = FxHashSet::default();
    for field in fields {
        if spellings.insert(field) && spellings.len() > MAX_LABEL_COUNT {
            return false;
        }
    }
    let parse =
        |text: &&str| Some((text.replace(',', "."), text.replace(',', ".").parse::<f64>().ok()?));
    let numbers: Vec<_> =
        spellings.iter().filter_map(parse).filter(|(_, value)| !value.is_nan()).collect();
    // pandas writes the integers of a column with missing values as 1.0.
    let is_respelled =
        |(text, value): &(String, f64)| text.trim_end_matches(".0") != value.to_string();
    let count_decimals = |text: &String| text.split_once('.').map(|(_, decimals)| decimals.len());
    let has_trailing_zero =
        |(text, _): &(String, f64)| count_decimals(text) > Some(1) && text.ends_with('0');
    let decimal_counts: FxHashSet<_> =
        numbers.iter().filter_map(|(text, _)| count_decimals(text)).collect();
    let values: FxHashSet<_> = numbers.iter().map(|(_, value)| value.to_bits()).collect();
    let is_plain = |(text, _): &(String, f64)| !text.contains(['e', 'E']);
    let is_irregular = numbers.iter().all(is_plain)
        && numbers.iter().any(has_trailing_zero)
        && (decimal_counts.len() > 1 || values.len() < numbers.len());
    !is_coordinate(column)
        && (is_irregular || (is_label_name(column) && numbers.iter().any(is_respelled)))
}

/// The value of a number with this decimal mark, whose digits may be grouped in threes by the other mark, a space
/// or an apostrophe.
pub fn parse_grouped(text: &str, decimal_mark: char) -> Option<f64> {
    let (integer, fraction) = text.split_once(decimal_mark).unwrap_or((text, ""));
    let mut groups = integer.trim_start_matches(['-', '+']).split([',', '.', ' ', '\'', '’']);
    let (first_group, mut other_groups) = (groups.next()?, groups.peekable());
    let is_digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    let is_grouped = (1..=3).contains(&first_group.len()) && !first_group.starts_with('0');
    if !is_digits(first_group)
        || !(other_groups.peek().is_none() || is_grouped)
        || !other_groups.all(|group| group.len() == 3 && is_digits(group))
    {
        return text.parse().ok().filter(|_| !text.contains('.') || decimal_mark == '.');
    }
    let digits: String = integer
        .chars()
        .filter(|character| character.is_ascii_digit() || *character == '-')
        .collect();
    format!("{digits}.{fraction}").parse().ok()
}

/// Whether these fields are numbers that only a decimal comma explains.
pub fn has_decimal_commas(fields: &[String]) -> bool {
    let parse_all = |mark| fields.iter().all(|field| parse_grouped(field, mark).is_some());
    parse_all(',') && !parse_all('.')
}

/// The values of a text column that contains numbers with decimal commas or digit grouping, or `None` for any other
/// column. The decimal mark is inferred from the whole column, and failing that from the table's `separator`.
///
/// # Errors
/// The first field with two readings, if `separator` does not resolve the ambiguity.
pub fn parse_localized(
    column: &str,
    labels: &Labels,
    separator: u8,
) -> Result<Option<Vec<f64>>, String> {
    let names = labels.names();
    let parse_all =
        |mark| names.iter().map(|name| parse_grouped(name, mark)).collect::<Option<Vec<_>>>();
    let values = match (parse_all('.'), parse_all(',')) {
        _ if names.iter().all(|name| name.parse::<f64>().is_ok()) || is_label_name(column) => {
            return Ok(None);
        }
        (Some(by_point), Some(by_comma)) => {
            match (separator, by_point.iter().zip(&by_comma).position(|(a, b)| a != b)) {
                (b';', _) => by_comma,
                (b',', _) | (_, None) => by_point,
                (_, Some(index)) => return Err(names[index].clone()),
            }
        }
        (Some(values), None) => values,
        (None, Some(_)) if has_numeric_labels(column, names.iter().map(String::as_str)) => {
            return Ok(None);
        }
        (None, Some(values)) => values,
        (None, None) => return Ok(None),
    };
    Ok(Some(
        labels
            .codes()
            .iter()
            .map(|code| code.map_or(f64::NAN, |code| values[code as usize]))
            .collect(),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_are_distinguished_from_measurements() {
        let are_labels = |column, fields: &str| has_numeric_labels(column, fields.split(' '));
        assert!(are_labels("value", "1.1 1.10 2.1"));
        assert!(are_labels("value", "1.9 1.10 1.11"));
        assert!(are_labels("Sub cluster", "1.10 1.11 2.10"));
        assert!(are_labels("sample_id", "3E2 3E3"));
        assert!(!are_labels("dose", "0.50 1.00 2.25"));
        assert!(!are_labels("cluster", "1.0 2.0 10.0 NA"));
        assert!(!are_labels("x", "1.1 1.10"));
    }

    #[test]
    fn the_decimal_mark_is_inferred_from_the_column() {
        let parse = |fields: &str, separator| {
            parse_localized("area", &Labels::from_names(fields.split('|').map(Some)), separator)
        };
        for fields in ["1,030.5|980", "1.030,5|980", "1 030,5|980", "1030,5|980", "1'030.5|980"] {
            for separator in *b",;\t" {
                assert_eq!(parse(fields, separator), Ok(Some(vec![1030.5, 980.0])), "{fields}");
            }
        }
        assert_eq!(parse("1.030|-980,5|2,5e-1", b';'), Ok(Some(vec![1030.0, -980.5, 0.25])));
        assert_eq!(parse("1,030|980", b','), Ok(Some(vec![1030.0, 980.0])));
        assert_eq!(parse("1,030|980", b';'), Ok(Some(vec![1.03, 980.0])));
        assert_eq!(parse("1,030|980", b'\t'), Err("1,030".into()));
        assert_eq!(parse("1,1|1,10", b';'), Ok(None));
        assert_eq!(parse("1.2.3|007|L2", b','), Ok(None));
    }
}
