//! Appending to a log, as its owner.

use std::sync::Arc;

use bytes::Bytes;

use crate::{Append, Fold, Folded, Head, Lease, Letter, Reader, Record, StoreError, codec, page::Packer};

/// No checkpoint is made for a tail shorter than this, which replays in about a millisecond.
const CHECKPOINT_AFTER_BYTES: usize = 256 << 10;

/// The owner of one log. It gathers records, then commits them together. After an error, drop it and own the log anew.
pub struct Writer {
    committed: Reader,
    lease: Lease,
    /// The head once what is gathered has been committed.
    head: Head,
    folded: Folded,
    packer: Packer,
    scratch: Vec<u8>,
    checkpoint: Option<Bytes>,
    label: Option<Bytes>,
    wants: Option<Arc<str>>,
    /// With some, a commit is made even if it has no records.
    answers: Option<Vec<Letter>>,
}

impl Writer {
    pub(crate) fn new(committed: Reader, lease: Lease) -> Self {
        let (folded, packer, scratch, checkpoint, label, wants, answers) = Default::default();
        Self { committed, lease, head: lease.head, folded, packer, scratch, checkpoint, label, wants, answers }
    }

    /// Brings `state`, which has got as far as `folded`, up to the head, so that appends can go on from it.
    pub async fn recover(&mut self, state: &mut impl Fold, folded: Folded) -> Result<(), StoreError> {
        self.folded = folded;
        self.committed.fold(state, &mut self.folded).await
    }

    /// How far a state has got that holds every record, gathered or committed.
    pub fn folded(&self) -> &Folded {
        &self.folded
    }

    /// Makes the next commit drop all that the log holds, under a new epoch.
    pub fn replace(&mut self) {
        self.head = Head { epoch: self.lease.head.epoch + u32::from(self.lease.head.len > 0), len: 0 };
        (self.folded, self.packer) = Default::default();
    }

    /// The log as far as it is committed.
    pub fn committed(&self) -> &Reader {
        &self.committed
    }

    /// The head that the next commit will make.
    pub fn head(&self) -> Head {
        self.head
    }

    /// Gathers one record, whose bytes `write` supplies, and returns how many they are.
    pub fn push(&mut self, stream: u32, write: impl FnOnce(&mut Vec<u8>)) -> Result<usize, StoreError> {
        self.scratch.clear();
        write(&mut self.scratch);
        if self.scratch.len() > codec::RECORD_BYTES {
            return Err(StoreError::TooLarge(self.scratch.len()));
        }
        let previous = self.folded.extend(stream, self.scratch.len());
        self.packer.push(Record { offset: self.head.len, stream, previous, bytes: &self.scratch });
        self.head.len += 1;

        let bytes = self.scratch.len();
        self.scratch.clear();
        self.scratch.shrink_to(4096);
        Ok(bytes)
    }

    /// Sets the label that listings show, and the kind of worker that the log needs, with the next commit.
    pub fn label(&mut self, label: Vec<u8>, wants: Option<Arc<str>>) {
        (self.label, self.wants) = (Some(label.into()), wants);
    }

    /// Answers letters with the next commit. Even with none, that commit then shows whether this is still the owner.
    pub fn answer(&mut self, answers: Vec<Letter>) {
        self.answers = Some(answers);
    }

    /// This owner, and the head that it expects.
    pub fn lease(&self) -> Lease {
        self.lease
    }

    /// Adds a checkpoint of the state after all gathered records, if the log has grown enough to be worth one.
    ///
    /// That is when the tail is several times the last checkpoint, so checkpoints are a bounded share of all writing.
    pub fn offer_checkpoint(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        if self.folded.tail_bytes < CHECKPOINT_AFTER_BYTES.max(8 * self.folded.checkpoint_bytes) {
            return;
        }
        let mut bytes = Vec::new();
        codec::encode(&(self.head.len, &self.folded.streams), &mut bytes);
        write(&mut bytes);
        codec::seal(&mut bytes);
        (self.folded.tail_bytes, self.folded.checkpoint_bytes) = (0, bytes.len());
        self.checkpoint = (bytes.len() <= codec::RECORD_BYTES).then(|| bytes.into());
    }

    /// Writes what was gathered, atomically, and returns once it is durable.
    pub async fn commit(&mut self) -> Result<(), StoreError> {
        if self.head == self.lease.head && self.answers.is_none() {
            return Ok(());
        }
        let append = Append {
            name: self.committed.name.clone(),
            lease: self.lease,
            head: self.head,
            pages: self.packer.take(),
            checkpoint: self.checkpoint.take(),
            label: self.label.take(),
            wants: self.wants.take(),
            answers: self.answers.take().unwrap_or_default(),
        };
        self.committed.backend.append(append).await?;
        (self.lease.head, self.committed.head) = (self.head, self.head);
        Ok(())
    }

    /// Gives the log up. A failure is harmless, because the next owner takes over in any case.
    pub async fn release(&self) {
        let _ = self.committed.backend.release(&self.committed.name, self.lease.owner).await;
    }
}
