//! Evaluates conditions on a column of `obs`.

use tissuegraph_anndata::DataFrame;

use crate::Condition;
use crate::error::{Result, SelectionError};

/// Whether each spot has one of the selected values of `column`, and none of the excluded values.
pub fn evaluate_conditions(
    obs: &DataFrame,
    column: &str,
    conditions: &[Condition],
) -> Result<Vec<bool>> {
    let labels = obs.read_column(column)?.into_labels();
    let names = labels.names();
    let iter_conditions = || conditions.iter().filter(|condition| condition.column == column);
    let passes_by_default = iter_conditions().all(|condition| condition.negated);
    let mut passes = vec![passes_by_default; names.len()];
    let (exclusions, inclusions): (Vec<_>, Vec<_>) =
        iter_conditions().partition(|condition| condition.negated);
    for condition in inclusions.into_iter().chain(exclusions) {
        for code in find_codes(names, condition)? {
            passes[code] = !condition.negated;
        }
    }
    let spot_codes = labels.codes().iter();
    Ok(spot_codes
        .map(|code| code.map_or(passes_by_default, |code| passes[code as usize]))
        .collect())
}

/// The codes of the categories in a condition. Commas separate them, unless the whole value is a category.
fn find_codes(names: &[String], Condition { column, value, .. }: &Condition) -> Result<Vec<usize>> {
    if let Some(code) = find_code(names, value) {
        return Ok(vec![code]);
    }
    let require_code = |value: &str| {
        find_code(names, value).ok_or_else(|| {
            SelectionError::UnknownValue {
                column: column.clone(),
                value: value.into(),
                values: names.to_vec(),
            }
            .into()
        })
    };
    value.split(',').map(str::trim).map(require_code).collect()
}

/// The code of the category `value`. Failing an exact match, letter case and number format are ignored.
fn find_code(names: &[String], value: &str) -> Option<usize> {
    let is_same_number =
        |name: &str| name.parse::<f64>().is_ok_and(|number| value.parse() == Ok(number));
    let find_approximate =
        || names.iter().position(|name| name.eq_ignore_ascii_case(value) || is_same_number(name));
    names.iter().position(|name| name == value).or_else(find_approximate)
}
