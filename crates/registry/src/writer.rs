//! The schema that a record was written with.

use apache_avro::headers::{HeaderBuilder, RabinFingerprintHeader};
use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::schema::ResolvedSchema;
use apache_avro::types::Value;
use apache_avro::{AvroResult, Schema};

use crate::plain::Plain;

#[ouroboros::self_referencing]
pub(crate) struct WriterSchema {
    /// What single-object encoding starts with, for a schema without references.
    header: Option<Vec<u8>>,
    root: Schema,
    references: Vec<Schema>,
    #[borrows(root, references)]
    #[covariant]
    resolved: (ResolvedSchema<'this>, GenericDatumReader<'this>),
}

impl WriterSchema {
    /// Each of the `references` comes after those that it uses.
    pub fn parse(text: &str, references: &[String]) -> AvroResult<Self> {
        let (root, references) = Schema::parse_str_with_list(text, references)?;
        let header = references.is_empty().then(|| RabinFingerprintHeader::from_schema(&root).build_header());
        Self::try_new(header, root, references, |root, references| {
            let names = ResolvedSchema::new_with_schemata(references.iter().chain([root]).collect())?;
            let reader = GenericDatumReader::builder(root).resolved_writer_schemata(names.clone()).build()?;
            Ok((names, reader))
        })
    }

    pub fn has_header(&self, header: &[u8]) -> bool {
        self.borrow_header().as_deref() == Some(header)
    }

    pub fn read(&self, mut datum: &[u8]) -> Result<Value, String> {
        let value = self.borrow_resolved().1.read_value(&mut datum).map_err(|error| error.to_string())?;
        if datum.is_empty() { Ok(value) } else { Err(format!("{} bytes are left over", datum.len())) }
    }

    pub fn read_json(&self, datum: &[u8]) -> Result<String, String> {
        let (value, names) = (self.read(datum)?, self.borrow_resolved().0.get_names());
        serde_json::to_string(&Plain { value: &value, schema: self.borrow_root(), names })
            .map_err(|error| error.to_string())
    }
}
