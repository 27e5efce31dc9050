//! Reading logs. Any worker reads any log, whoever owns it.

use std::{ops::Range, sync::Arc};

use bytes::Bytes;
use sqlx::{query_as, query_scalar};

use super::{database::Database, writes::head};
use crate::{Entry, Head, Page, StoreError, backend::gather, codec};

impl Database {
    /// Each log's head, or that it is in a newer format.
    pub(super) async fn heads(&self, names: &[Arc<str>]) -> Result<Vec<Result<Head, StoreError>>, StoreError> {
        let sql = r#"SELECT coalesce(format, 0), coalesce(epoch, 1), coalesce(len, 0)
            FROM unnest($1::text[]) WITH ORDINALITY AS wanted (name, place)
            LEFT JOIN troupe_logs l ON l.name = ANY (ARRAY[wanted.name COLLATE "C"]) ORDER BY place"#;
        let names: Vec<&str> = names.iter().map(|name| &**name).collect();
        let rows: Vec<(i32, i64, i64)> = self.read(|| query_as(sql).bind(&names).fetch_all(&self.pool)).await?;
        Ok(rows.into_iter().map(|(format, epoch, len)| head(format, epoch, len)).collect())
    }

    pub(super) async fn pages(
        &self,
        name: &str,
        epoch: u32,
        offsets: Range<u64>,
        bytes: usize,
    ) -> Result<Vec<Page>, StoreError> {
        let statement = || {
            let query = query_as(include_str!("sql/pages.sql")).bind(name).bind(i64::from(epoch));
            query.bind(offsets.start as i64).bind(offsets.end as i64).bind(bytes as i64).fetch_all(&self.pool)
        };
        let rows: Vec<(i64, Vec<u8>)> = self.read(statement).await?;
        gather(
            rows.iter().map(|(end, bytes)| Ok(Page { end: *end as u64, bytes: codec::expand(bytes) })),
            offsets,
            bytes,
        )
    }

    pub(super) async fn checkpoint(&self, name: &str, epoch: u32) -> Result<Option<Bytes>, StoreError> {
        let sql = "SELECT bytes FROM troupe_checkpoints WHERE log = (SELECT id FROM troupe_logs WHERE name = $1) AND epoch = $2";
        let statement = || query_scalar(sql).bind(name).bind(i64::from(epoch)).fetch_optional(&self.pool);
        Ok(self.read(statement).await?.map(|bytes: Vec<u8>| codec::expand(&bytes)))
    }

    pub(super) async fn list(&self, prefix: &str, after: &str, limit: usize) -> Result<Vec<Entry>, StoreError> {
        let sql = "SELECT name, label FROM troupe_logs WHERE name >= $1 AND name < $2 AND name <> $3 AND len > 0 \
                   ORDER BY name LIMIT $4";
        let (end, limit) = (format!("{prefix}{}", char::MAX), i64::try_from(limit).unwrap_or(i64::MAX));
        let statement =
            || query_as(sql).bind(prefix.max(after)).bind(&end).bind(after).bind(limit).fetch_all(&self.pool);
        let rows: Vec<(String, Vec<u8>)> = self.read(statement).await?;
        Ok(rows.into_iter().map(|(name, label)| Entry { name, label: label.into() }).collect())
    }
}
