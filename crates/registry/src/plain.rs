//! An Avro value as plain JSON, in the forms that `docs/kafka.md` lists.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Debug;

use apache_avro::Schema;
use apache_avro::schema::Name;
use apache_avro::types::Value;
use base64::display::Base64Display;
use base64::prelude::BASE64_STANDARD;
use bigdecimal::BigDecimal;
use chrono::{DateTime, NaiveDate, NaiveTime, Utc};
use serde::ser::Error;
use serde::{Serialize, Serializer};

/// A few bytes can stand for a decimal with billions of zeros, and printing takes quadratic time.
const DECIMAL_DIGITS: u64 = 1000;

#[derive(Clone, Copy)]
pub(crate) struct Plain<'a> {
    pub value: &'a Value,
    /// The one that `value` was read with. Only it knows a decimal's scale.
    pub schema: &'a Schema,
    pub names: &'a HashMap<Name, &'a Schema>,
}

impl Serialize for Plain<'_> {
    fn serialize<S: Serializer>(&self, json: S) -> Result<S::Ok, S::Error> {
        let part = |value, schema| Plain { value, schema, names: self.names };
        match (self.value, self.schema) {
            (value, Schema::Ref { name }) => {
                let named = self.names.get(name).ok_or_else(|| Error::custom(format!("{name} is not defined")))?;
                part(value, named).serialize(json)
            }
            (Value::Union(index, value), Schema::Union(union)) => {
                part(value, &union.variants()[*index as usize]).serialize(json)
            }
            (Value::Record(values), Schema::Record(record)) => json.collect_map(
                values.iter().zip(&record.fields).map(|((name, value), field)| (name, part(value, &field.schema))),
            ),
            (Value::Array(items), Schema::Array(array)) => {
                json.collect_seq(items.iter().map(|item| part(item, &array.items)))
            }
            // Sorted, because the library keeps no order, and a replay should give the same event.
            (Value::Map(entries), Schema::Map(map)) => {
                BTreeMap::from_iter(entries.iter().map(|(key, value)| (key, part(value, &map.types)))).serialize(json)
            }
            (Value::Decimal(unscaled), Schema::Decimal(schema)) => {
                decimal(&BigDecimal::new(unscaled.clone().into(), schema.scale as i64), json)
            }
            (value, _) => scalar(value, json),
        }
    }
}

fn scalar<S: Serializer>(value: &Value, json: S) -> Result<S::Ok, S::Error> {
    let local = |time: DateTime<Utc>| time.naive_utc();
    match *value {
        Value::Null => json.serialize_unit(),
        Value::Boolean(truth) => json.serialize_bool(truth),
        Value::Int(number) => json.serialize_i32(number),
        Value::Long(number) => json.serialize_i64(number),
        Value::Float(number) if number.is_finite() => json.serialize_f32(number),
        Value::Double(number) if number.is_finite() => json.serialize_f64(number),
        Value::Float(number) => json.serialize_str(name_of(number.into())),
        Value::Double(number) => json.serialize_str(name_of(number)),
        Value::String(ref text) | Value::Enum(_, ref text) => json.serialize_str(text),
        Value::Bytes(ref bytes) | Value::Fixed(_, ref bytes) => {
            json.collect_str(&Base64Display::new(bytes, &BASE64_STANDARD))
        }
        Value::Uuid(uuid) => json.collect_str(&uuid),
        Value::BigDecimal(ref number) => decimal(number, json),
        Value::Date(days) => calendar(NaiveDate::from_epoch_days(days), days.into(), json),
        Value::TimeMillis(millis) => calendar(time_of_day(i64::from(millis) * 1000), millis.into(), json),
        Value::TimeMicros(micros) => calendar(time_of_day(micros), micros, json),
        Value::TimestampMillis(millis) => calendar(DateTime::from_timestamp_millis(millis), millis, json),
        Value::TimestampMicros(micros) => calendar(DateTime::from_timestamp_micros(micros), micros, json),
        Value::TimestampNanos(nanos) => calendar(Some(DateTime::from_timestamp_nanos(nanos)), nanos, json),
        Value::LocalTimestampMillis(millis) => {
            calendar(DateTime::from_timestamp_millis(millis).map(local), millis, json)
        }
        Value::LocalTimestampMicros(micros) => {
            calendar(DateTime::from_timestamp_micros(micros).map(local), micros, json)
        }
        Value::LocalTimestampNanos(nanos) => calendar(Some(local(DateTime::from_timestamp_nanos(nanos))), nanos, json),
        Value::Duration(span) => json.collect_map([
            ("months", u32::from(span.months())),
            ("days", span.days().into()),
            ("milliseconds", span.millis().into()),
        ]),
        Value::Union(..) | Value::Record(_) | Value::Array(_) | Value::Map(_) | Value::Decimal(_) => {
            Err(Error::custom("a value does not match its schema"))
        }
    }
}

/// JSON has no such numbers.
fn name_of(not_finite: f64) -> &'static str {
    match not_finite {
        f64::INFINITY => "Infinity",
        f64::NEG_INFINITY => "-Infinity",
        _ => "NaN",
    }
}

fn decimal<S: Serializer>(number: &BigDecimal, json: S) -> Result<S::Ok, S::Error> {
    let (unscaled, scale) = number.as_bigint_and_scale();
    // A digit is a little over three bits.
    if unscaled.bits() > DECIMAL_DIGITS * 10 / 3 || scale.unsigned_abs() > DECIMAL_DIGITS {
        return Err(Error::custom(format!("a decimal has more than {DECIMAL_DIGITS} digits")));
    }
    json.serialize_str(&number.to_plain_string())
}

fn time_of_day(micros: i64) -> Option<NaiveTime> {
    let micros = u64::try_from(micros).ok()?;
    NaiveTime::from_num_seconds_from_midnight_opt(
        (micros / 1_000_000).try_into().ok()?,
        (micros % 1_000_000) as u32 * 1000,
    )
}

/// `Debug` is chrono's ISO 8601 form. A number past the calendar, such as `Long.MAX_VALUE` for "never", stays a number.
fn calendar<S: Serializer>(time: Option<impl Debug>, number: i64, json: S) -> Result<S::Ok, S::Error> {
    match time {
        Some(time) => json.collect_str(&format_args!("{time:?}")),
        None => json.serialize_i64(number),
    }
}

#[cfg(test)]
mod tests {
    use crate::writer::WriterSchema;

    fn long(number: i64) -> Vec<u8> {
        let (mut rest, mut bytes) = (((number << 1) ^ (number >> 63)) as u64, Vec::new());
        while rest > 0x7f {
            bytes.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        bytes.push(rest as u8);
        bytes
    }

    fn sized(bytes: &[u8]) -> Vec<u8> {
        [&long(bytes.len() as i64), bytes].concat()
    }

    fn logical(base: &str, name: &str) -> String {
        format!(r#"{{"type": "{base}", "logicalType": "{name}"}}"#)
    }

    fn read(schema: &str, datum: &[u8]) -> Result<String, String> {
        WriterSchema::parse(schema, &[]).unwrap().read_json(datum)
    }

    #[test]
    fn times_are_iso_8601_text() {
        let cases = [
            ("int", "date", -1, r#""1969-12-31""#),
            ("int", "time-millis", 34_200_250, r#""09:30:00.250""#),
            ("long", "time-micros", 1, r#""00:00:00.000001""#),
            ("long", "timestamp-millis", 1_000_000_000_000, r#""2001-09-09T01:46:40Z""#),
            ("long", "timestamp-micros", -1, r#""1969-12-31T23:59:59.999999Z""#),
            ("long", "timestamp-nanos", 1, r#""1970-01-01T00:00:00.000000001Z""#),
            ("long", "local-timestamp-millis", 1, r#""1970-01-01T00:00:00.001""#),
            ("long", "local-timestamp-micros", 1, r#""1970-01-01T00:00:00.000001""#),
            ("long", "local-timestamp-nanos", 0, r#""1970-01-01T00:00:00""#),
            ("long", "timestamp-millis", i64::MAX, "9223372036854775807"),
            ("int", "time-millis", -5, "-5"),
            ("long", "a-type-of-our-own", i64::MIN, "-9223372036854775808"),
        ];
        for (base, name, number, json) in cases {
            assert_eq!(read(&logical(base, name), &long(number)).unwrap(), json, "{name}");
        }
    }

    #[test]
    fn decimals_are_exact_text() {
        let schema = r#"{"type": "bytes", "logicalType": "decimal", "precision": 38, "scale": 2}"#;
        for (unscaled, json) in [
            (1230, "12.30"),
            (-5, "-0.05"),
            (0, "0.00"),
            (10_i128.pow(37) + 1, "100000000000000000000000000000000000.01"),
        ] {
            assert_eq!(read(schema, &sized(&unscaled.to_be_bytes())).unwrap(), format!("\"{json}\""));
        }
        let big = |scale| read(&logical("bytes", "big-decimal"), &sized(&[sized(&[123]), long(scale)].concat()));
        assert_eq!((big(5).unwrap(), big(-2).unwrap()), (r#""0.00123""#.into(), r#""12300""#.into()));
        assert_eq!(big(2_000_000_000).unwrap_err(), "a decimal has more than 1000 digits");
        assert_eq!(read(schema, &sized(&[7; 5000])).unwrap_err(), "a decimal has more than 1000 digits");
    }

    #[test]
    fn the_other_types_are_plain_values() {
        let uuid = "30313233-3435-3637-3839-616263646566";
        let fixed =
            |size, name| format!(r#"{{"type": "fixed", "name": "F", "size": {size}, "logicalType": "{name}"}}"#);
        let map = [long(2), sized(b"b"), long(1), long(7), sized(b"a"), long(0), long(0)].concat();
        let cases = [
            (r#""float""#.to_owned(), 0.1_f32.to_le_bytes().to_vec(), "0.1".to_owned()),
            (r#""double""#.into(), f64::NAN.to_le_bytes().into(), r#""NaN""#.into()),
            (r#""float""#.into(), f32::NEG_INFINITY.to_le_bytes().into(), r#""-Infinity""#.into()),
            (r#""bytes""#.into(), sized(b"\xff\0"), r#""/wA=""#.into()),
            (logical("string", "uuid"), sized(uuid.as_bytes()), format!("\"{uuid}\"")),
            (fixed(16, "uuid"), b"0123456789abcdef".into(), format!("\"{uuid}\"")),
            (
                fixed(12, "duration"),
                [1_u32, 2, 3].map(u32::to_le_bytes).concat(),
                r#"{"months":1,"days":2,"milliseconds":3}"#.into(),
            ),
            (r#"{"type": "enum", "name": "E", "symbols": ["A", "B"]}"#.into(), long(1), r#""B""#.into()),
            (r#"{"type": "map", "values": ["null", "int"]}"#.into(), map, r#"{"a":null,"b":7}"#.into()),
        ];
        for (schema, datum, json) in cases {
            assert_eq!(read(&schema, &datum).unwrap(), json, "{schema}");
        }
    }

    #[test]
    fn a_named_type_keeps_its_logical_type_wherever_it_is_used() {
        let schema = r#"{"type": "record", "name": "Price", "namespace": "shop", "fields": [
            {"name": "net", "type": {"type": "fixed", "name": "Cents", "size": 1, "logicalType": "decimal", "precision": 2, "scale": 2}},
            {"name": "tax", "type": "Cents"},
            {"name": "earlier", "type": ["null", "Price"]}]}"#;
        let json = r#"{"net":"0.10","tax":"0.02","earlier":{"net":"0.05","tax":"0.01","earlier":null}}"#;
        assert_eq!(read(schema, &[10, 2, 2, 5, 1, 0]).unwrap(), json);
        assert_eq!(read(schema, &[10, 2, 0, 9]).unwrap_err(), "1 bytes are left over");
        assert!(read(schema, &[10, 2, 2]).is_err());
    }
}
