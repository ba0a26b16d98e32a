//! Prints the texts as their tokens come.

use std::io::{self, Write};
use std::mem::take;
use std::time::Instant;

use serde_json::json;
use tokenizers::Tokenizer;

use crate::Fallible;
use crate::prompts::Prompt;
use crate::server::Token;

pub struct Printer<'a> {
    texts: Vec<Text<'a>>,
    /// The text that is being printed. Later ones are held back until it ends.
    current: usize,
    is_json: bool,
    start: Instant,
}

struct Text<'a> {
    decode: Box<dyn FnMut(u32) -> Fallible<Option<String>> + 'a>,
    unprinted: String,
    has_ended: bool,
}

impl<'a> Printer<'a> {
    pub fn new(tokenizer: &'a Tokenizer, prompts: &[Prompt], is_json: bool) -> Fallible<Self> {
        let text = |(number, prompt): (usize, &Prompt)| {
            // A token's text depends on those before it: on whether it is the first, for one.
            let mut stream = tokenizer.decode_stream(true);
            prompt.tokens.iter().try_for_each(|&token| stream.step(token).map(drop))?;
            let unprinted =
                if prompts.len() > 1 { format!("==> {number} <==\n") } else { String::new() };
            Ok(Text {
                decode: Box::new(move |token| stream.step(token)),
                unprinted,
                has_ended: false,
            })
        };
        let texts = (1..).zip(prompts).map(text).collect::<Fallible<_>>()?;
        Ok(Printer { texts, current: 0, is_json, start: Instant::now() })
    }

    pub fn print(&mut self, token: &Token) -> Fallible<()> {
        let (text, mut stdout) = (&mut self.texts[token.request], io::stdout().lock());
        let piece = if token.is_end { None } else { (text.decode)(token.id)? }.unwrap_or_default();
        if self.is_json {
            let line = json!({
                "prompt": token.request + 1,
                "token": token.id,
                "text": piece,
                "last": token.is_last,
                "seconds": self.start.elapsed().as_secs_f64(),
            });
            return Ok(writeln!(stdout, "{line}")?);
        }
        text.unprinted += &piece;
        text.has_ended = token.is_last;
        while let Some(text) = self.texts.get_mut(self.current) {
            write!(stdout, "{}", take(&mut text.unprinted))?;
            if !text.has_ended {
                break;
            }
            writeln!(stdout)?;
            self.current += 1;
        }
        Ok(stdout.flush()?)
    }
}
