package recording

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// PlainText reads text as UTF-8 without a byte order mark. The text may be gzip-compressed, and may be
// UTF-16, as Windows PowerShell redirects it. The caller bounds how much it reads.
func PlainText(r io.Reader) (io.Reader, error) {
	in := bufio.NewReader(r)
	// A failed Peek is not lost: the next read meets the same end or error.
	head, _ := in.Peek(2)
	if bytes.Equal(head, []byte{0x1f, 0x8b}) {
		unzipped, err := gzip.NewReader(in)
		if err != nil {
			return nil, fmt.Errorf("the gzip header is damaged: %w", err)
		}
		in = bufio.NewReader(unzipped)
		head, _ = in.Peek(2)
	}
	// Without a mark, UTF-16 shows by the zero half of its first character, which is ASCII in YAML and JSON.
	var unmarked transform.Transformer = transform.Nop
	if len(head) == 2 && (head[0] == 0) != (head[1] == 0) {
		order := unicode.LittleEndian
		if head[0] == 0 {
			order = unicode.BigEndian
		}
		unmarked = unicode.UTF16(order, unicode.IgnoreBOM).NewDecoder()
	}
	return transform.NewReader(in, unicode.BOMOverride(unmarked)), nil
}
