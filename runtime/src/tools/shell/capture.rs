//! The start and the end of what a command writes.

use std::time::Duration;

use bstr::ByteSlice;
use tokio::process::ChildStdout;
use troupe_actors::ToolError;

use crate::tools::{
    page::{PAGE_BYTES, with_notes},
    process::{Process, read_chunk, read_waiting},
};

/// How much of the start is kept. The end, where builds and tests give their verdict, gets the rest of a page.
const START_BYTES: usize = PAGE_BYTES / 3;
/// How much a command may write before it is taken to be in a loop.
const FLOOD_BYTES: usize = 256 << 20;

#[derive(Default)]
struct Capture {
    kept: Vec<u8>,
    left_out: usize,
}

impl Capture {
    fn trim(&mut self) {
        let extra = self.kept.len().saturating_sub(PAGE_BYTES);
        if extra > 0 {
            self.kept.drain(START_BYTES..START_BYTES + extra);
            self.left_out += extra;
        }
    }

    /// Returns only if there is a flood.
    async fn read(&mut self, output: &mut ChildStdout) {
        while self.left_out < FLOOD_BYTES {
            if !read_chunk(output, &mut self.kept).await {
                std::future::pending::<()>().await;
            }
            self.trim();
        }
    }

    fn into_text(mut self) -> String {
        self.trim();
        if self.left_out == 0 {
            return self.kept.to_str_lossy().into_owned();
        }
        let (start, end) = self.kept.split_at(START_BYTES);
        format!("{}\n[{} bytes are left out.]\n{}", start.to_str_lossy(), self.left_out, end.to_str_lossy())
    }
}

/// Waits for a command, and gives its output and how it ended. One that had to be stopped is an error.
pub(super) async fn finish(
    process: &mut Process,
    mut output: ChildStdout,
    limit: Duration,
) -> Result<String, ToolError> {
    let mut capture = Capture::default();
    let stopped = tokio::select! {
        _ = process.wait() => None,
        () = capture.read(&mut output) => Some(format!("for writing more than {} MiB", FLOOD_BYTES >> 20)),
        () = tokio::time::sleep(limit) => Some(format!("when it timed out after {}", humantime::format_duration(limit))),
    };
    process.kill();
    let status = process.wait().await?;
    read_waiting(&output, &mut capture.kept)?;
    match stopped {
        Some(why) => Err(format!("the command was stopped {why}\n{}", capture.into_text()).trim_end().into()),
        None => Ok(with_notes(capture.into_text(), &[status.to_string()])),
    }
}
