//! An answer of the API server, read one object at a time. kube would hold a whole page, and three copies of it.

use std::pin::Pin;

use futures_util::{AsyncBufRead, AsyncBufReadExt};
use kube::{Client, Error};
use serde::de::{Deserialize, Error as _};
use serde_json::value::RawValue;
use tokio::sync::{Semaphore, SemaphorePermit};

/// An object that is longer than this waits its turn, and no buffer stays as large.
const SMALL: usize = 256 << 10;

pub struct JsonStream<'a> {
    source: Pin<Box<dyn AsyncBufRead + Send + 'a>>,
    buffer: Vec<u8>,
    /// How much of the buffer has been handed out.
    taken: usize,
    turns: &'a Semaphore,
    turn: Option<SemaphorePermit<'a>>,
}

impl<'a> JsonStream<'a> {
    /// The streams that share `turns` hold only as many large objects together as it has permits.
    pub async fn open(
        client: &Client,
        request: hyper::Request<Vec<u8>>,
        turns: &'a Semaphore,
    ) -> kube::Result<Self> {
        Ok(Self::of(client.request_stream(request).await?, turns))
    }

    fn of(source: impl AsyncBufRead + Send + 'a, turns: &'a Semaphore) -> Self {
        Self { source: Box::pin(source), buffer: Vec::new(), taken: 0, turns, turn: None }
    }

    /// The next line, which in a watch is one event. `None` at the end, and for a line that it cuts short.
    pub async fn line(&mut self) -> kube::Result<Option<&[u8]>> {
        let mut searched = 0;
        loop {
            if let Some(end) = self.rest()[searched..].iter().position(|byte| *byte == b'\n') {
                return Ok(Some(self.take(searched + end + 1)));
            }
            searched = self.rest().len();
            if !self.fill().await? {
                return Ok(None);
            }
        }
    }

    /// The next object, list or string.
    pub async fn value(&mut self) -> kube::Result<&[u8]> {
        loop {
            // serde_json calls a number that is cut short invalid, and anything else incomplete.
            let end =
                self.rest().iter().rposition(|byte| !b"+-.eE".contains(byte)).map_or(0, |last| last + 1);
            let mut values =
                serde_json::Deserializer::from_slice(&self.rest()[..end]).into_iter::<&RawValue>();
            match values.next() {
                Some(Ok(_)) => return Ok(self.take(values.byte_offset())),
                Some(Err(error)) if !error.is_eof() => return Err(Error::SerdeError(error)),
                _ => {}
            }
            // Each attempt starts over, so there must be few of them.
            let had = self.rest().len();
            while self.rest().len() <= had + had / 2 && self.fill().await? {}
            if self.rest().len() == had {
                return Err(malformed("it ends early"));
            }
        }
    }

    /// Hands each item of a list to `take`, and returns the list's metadata.
    pub async fn list<M: for<'de> Deserialize<'de> + Default, E: From<Error>>(
        &mut self,
        mut take: impl FnMut(&[u8]) -> Result<(), E>,
    ) -> Result<M, E> {
        let mut metadata = M::default();
        self.expect(b'{').await?;
        while !self.skip(b'}').await? {
            let field: String = parse(self.value().await?)?;
            self.expect(b':').await?;
            if field == "items" && self.skip(b'[').await? {
                while !self.skip(b']').await? {
                    take(self.value().await?)?;
                    self.skip(b',').await?;
                }
            } else if field == "metadata" {
                metadata = parse(self.value().await?)?;
            } else {
                self.value().await?;
            }
            self.skip(b',').await?;
        }
        self.finish().await?;
        Ok(metadata)
    }

    /// A connection is used again only if its answer was read to the end.
    pub async fn finish(&mut self) -> kube::Result<()> {
        while self.line().await?.is_some() {}
        Ok(())
    }

    async fn expect(&mut self, mark: u8) -> kube::Result<()> {
        self.skip(mark).await?.then_some(()).ok_or_else(|| malformed("it is not a list"))
    }

    /// Takes `mark` if it comes next.
    async fn skip(&mut self, mark: u8) -> kube::Result<bool> {
        while self.rest().trim_ascii_start().is_empty() && self.fill().await? {}
        self.taken = self.buffer.len() - self.rest().trim_ascii_start().len();
        let is_next = self.rest().first() == Some(&mark);
        self.taken += usize::from(is_next);
        Ok(is_next)
    }

    fn rest(&self) -> &[u8] {
        &self.buffer[self.taken..]
    }

    fn take(&mut self, length: usize) -> &[u8] {
        self.taken += length;
        &self.buffer[self.taken - length..self.taken]
    }

    /// False at the end.
    async fn fill(&mut self) -> kube::Result<bool> {
        self.buffer.drain(..std::mem::take(&mut self.taken));
        if self.buffer.len() < SMALL {
            self.buffer.shrink_to(SMALL);
            self.turn = None;
        } else if self.turn.is_none() {
            self.turn = self.turns.acquire().await.ok();
        }
        let chunk = self.source.fill_buf().await.map_err(Error::ReadEvents)?;
        let length = chunk.len();
        self.buffer.extend_from_slice(chunk);
        self.source.consume_unpin(length);
        Ok(length > 0)
    }
}

pub fn parse<'a, T: Deserialize<'a>>(json: &'a [u8]) -> kube::Result<T> {
    serde_json::from_slice(json).map_err(Error::SerdeError)
}

fn malformed(why: &str) -> Error {
    Error::SerdeError(serde_json::Error::custom(format_args!("the answer is malformed: {why}")))
}

#[cfg(test)]
mod tests {
    use futures_util::io::{BufReader, Cursor};
    use serde_json::{Value, json};

    use super::*;

    fn stream<'a>(text: &str, chunk: usize, turns: &'a Semaphore) -> JsonStream<'a> {
        JsonStream::of(BufReader::with_capacity(chunk, Cursor::new(text.as_bytes().to_vec())), turns)
    }

    async fn listed(text: &str, chunk: usize) -> kube::Result<(Vec<Value>, Value)> {
        let (mut items, turns) = (Vec::new(), Semaphore::new(1));
        let metadata = stream(text, chunk, &turns).list(|item| parse(item).map(|it| items.push(it))).await?;
        Ok((items, metadata))
    }

    #[tokio::test]
    async fn a_list_reads_the_same_however_it_is_cut_up_and_is_an_error_if_it_is_cut_short() {
        let (items, metadata) =
            (vec![json!({"a": "é]},\""}), json!({"b": [-1.5e3, {}]})], json!({"continue": "x"}));
        let list = json!({"kind": "PodList", "items": items, "metadata": metadata});
        for text in [list.to_string(), format!("{list:#}")] {
            for size in 1..text.len() {
                assert_eq!(listed(&text, size).await.unwrap(), (items.clone(), metadata.clone()), "{size}");
                assert!(listed(&text[..text.floor_char_boundary(size)], 7).await.is_err(), "{size}");
            }
        }
        assert_eq!(listed(r#"{"items":null,"metadata":{}}"#, 3).await.unwrap(), (vec![], json!({})));
    }

    #[tokio::test]
    async fn a_large_object_holds_its_turn_and_its_buffer_only_until_the_next() {
        let turns = Semaphore::new(1);
        let mut stream = stream(&format!("{}\nsmall\ncut", "x".repeat(4 * SMALL)), 4, &turns);
        assert_eq!(stream.line().await.unwrap().unwrap().len(), 4 * SMALL + 1);
        assert_eq!(turns.available_permits(), 0);
        assert_eq!(stream.line().await.unwrap(), Some(&b"small\n"[..]));
        assert!(turns.available_permits() == 1 && stream.buffer.capacity() <= SMALL);
        assert_eq!(stream.line().await.unwrap(), None);
    }
}
