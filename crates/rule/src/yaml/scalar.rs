//! What an unquoted scalar means under YAML 1.2's core schema, where `no` and `on` are text.

use crate::Value;
use crate::problem::{Complaint, excerpt};

pub(super) fn resolve(text: &str) -> Result<Value, Complaint> {
    let refuse =
        |why: &str| Complaint::new(format!("`{}` {why}", excerpt(text))).help("put it in quotes if it is text");
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let (digits, radix) = match text.split_at_checked(2) {
        Some(("0x", digits)) => (digits, 16),
        Some(("0o", digits)) => (digits, 8),
        _ => (unsigned, 10),
    };
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Ok(Value::Null),
        "true" | "True" | "TRUE" => Ok(true.into()),
        "false" | "False" | "FALSE" => Ok(false.into()),
        _ if !digits.is_empty() && digits.chars().all(|digit| digit.is_digit(radix)) => {
            if radix == 10 && digits.len() > 1 && digits.starts_with('0') {
                return Err(refuse("would lose its leading zeros as a number"));
            }
            let integer = if text.starts_with('-') {
                text.parse().map(Value::Int)
            } else {
                u64::from_str_radix(digits, radix).map(Value::from)
            };
            integer.map_err(|_| refuse("is an integer beyond the limit of 64 bits"))
        }
        _ if [".inf", ".Inf", ".INF", ".nan", ".NaN", ".NAN"].contains(&unsigned) => {
            Err(refuse("is not a finite number"))
        }
        // Rust reads the same floats as YAML, and also words such as `inf`.
        _ => match text.parse::<f64>() {
            Ok(_) if unsigned.starts_with(char::is_alphabetic) => Ok(text.into()),
            Ok(number) if number.is_finite() => Ok(Value::Float(number)),
            Ok(_) => Err(refuse("is too large a number")),
            Err(_) => Ok(text.into()),
        },
    }
}
