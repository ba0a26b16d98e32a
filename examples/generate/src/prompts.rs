//! The texts that the user gave, as tokens that the model can read.

use std::fs;
use std::path::Path;

use tokenizers::Tokenizer;

use crate::Fallible;
use crate::config::Config;
use crate::folder::about;

pub struct Prompt {
    /// What starts a message about it: nothing, if it is the only argument.
    pub label: String,
    pub tokens: Vec<u32>,
}

/// Those of the arguments, and then those of the file's lines that are not blank.
pub fn encode_all(
    tokenizer: &Tokenizer,
    config: &Config,
    arguments: &[String],
    file: Option<&Path>,
) -> Fallible<Vec<Prompt>> {
    let is_alone = arguments.len() == 1 && file.is_none();
    let label = |number| if is_alone { String::new() } else { format!("prompt {number}: ") };
    let mut texts: Vec<_> = (1..).map(label).zip(arguments.iter().cloned()).collect();
    if let Some(path) = file {
        let text = about(path, read_text(path))?;
        let lines = (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty());
        texts.extend(
            lines.map(|(number, line)| {
                (format!("{}, line {number}: ", path.display()), line.into())
            }),
        );
    }
    let encode = |(label, text): (String, String)| match encode(tokenizer, config, &text) {
        Ok(tokens) => Ok(Prompt { label, tokens }),
        Err(cause) => Err(format!("{label}{cause}").into()),
    };
    texts.into_iter().map(encode).collect()
}

fn read_text(path: &Path) -> Fallible<String> {
    let text = fs::read_to_string(path)?;
    // Some Windows editors start a file with a byte order mark, and old Macs end a line with a return alone.
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    match text.trim() {
        "" => Err("it has no prompts".into()),
        text if text.contains('\0') => Err("it has NUL bytes; save it as UTF-8".into()),
        _ => Ok(text),
    }
}

fn encode(tokenizer: &Tokenizer, config: &Config, text: &str) -> Fallible<Vec<u32>> {
    let prompt = tokenizer.encode(text, true)?.get_ids().to_vec();
    let (len, Config { context, vocabulary, .. }) = (prompt.len(), config);
    match prompt.iter().max() {
        None => Err("the prompt has no tokens".into()),
        Some(_) if len > *context => {
            Err(format!("the prompt has {len} tokens, and the model reads at most {context}")
                .into())
        }
        Some(&token) if token as usize >= *vocabulary => {
            Err(format!("the tokenizer gave token {token}, and the model has {vocabulary}").into())
        }
        Some(_) => Ok(prompt),
    }
}
