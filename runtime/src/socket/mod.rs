//! The local socket. sled admits one process, so the one that holds a store answers for it to its user's others.
//!
//! Invariants:
//! - A connection carries one call. The holder speaks first, so a caller that was not greeted has sent nothing.
//! - Only a read, or a write that the holder says it did not take, is ever sent again.
//! - Only the holder of the store's lock makes or removes the socket.

mod client;
mod holder;
mod place;
mod server;
#[cfg(test)]
mod tests;
mod visit;
mod wire;

pub(crate) use self::{
    client::Client,
    holder::{Holder, Listening},
};
