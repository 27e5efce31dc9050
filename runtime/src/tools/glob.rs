//! Globs over relative paths, read as `.gitignore` reads them.

use globset::{GlobBuilder, GlobSet};
use troupe_rules::size;

use super::{ToolSetupError, root::PATH_BYTES};

/// Compiles `glob`. One without a slash matches a name at any depth, and `*` never crosses a slash.
pub(super) fn compile(glob: &str) -> Result<GlobSet, ToolSetupError> {
    let bad = |cause| ToolSetupError::Glob { glob: size::prefix(glob, 200).into(), cause };
    if glob.len() > PATH_BYTES {
        return Err(bad(format!("it is longer than {PATH_BYTES} bytes")));
    }
    let name = glob.trim_end_matches('/');
    let whole = if name.contains('/') {
        name.trim_start_matches("./").trim_start_matches('/').to_owned()
    } else {
        format!("**/{name}")
    };
    // A set of one gives an error for a glob that is too complex, where a lone matcher panics.
    let parsed = GlobBuilder::new(&whole).literal_separator(true).build();
    parsed.and_then(|parsed| GlobSet::new([parsed])).map_err(|error| bad(error.kind().to_string()))
}
