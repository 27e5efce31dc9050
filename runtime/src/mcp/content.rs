//! Turns a server's result into the text that a model reads.

use rmcp::model::{CallToolResponse, ContentBlock, ResourceContents};

pub(super) fn text(response: CallToolResponse) -> Result<String, String> {
    let CallToolResponse::Complete(result) = response else {
        return Err("the tool asked for more input or began a background task, and Troupe supports neither".into());
    };
    let has_text = result.content.iter().any(|block| matches!(block, ContentBlock::Text(_)));
    // A server that gives both says the same thing twice.
    let structured = result.structured_content.filter(|_| !has_text).map(|value| value.to_string());
    let text = structured.into_iter().chain(result.content.into_iter().map(block)).collect::<Vec<_>>().join("\n");
    if result.is_error == Some(true) { Err(text) } else { Ok(text) }
}

fn block(block: ContentBlock) -> String {
    match block {
        ContentBlock::Text(text) => text.text,
        ContentBlock::Image(image) => format!("[Left out: an image, {}.]", image.mime_type),
        ContentBlock::Audio(audio) => format!("[Left out: audio, {}.]", audio.mime_type),
        ContentBlock::ResourceLink(link) => format!("[A link to {}.]", link.uri),
        ContentBlock::Resource(embedded) => match embedded.resource {
            ResourceContents::TextResourceContents { text, .. } => text,
            _ => "[Left out: a resource that is not text.]".into(),
        },
        _ => "[Left out: content that is not text.]".into(),
    }
}
