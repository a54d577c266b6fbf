package schemacache

import (
	"encoding/hex"
	"strings"
)

// cutLiteral reads the string at the start of text, in any form that a server
// prints: 'quoted', x'hex' or 0xhex. Servers escape with backslashes here in every sql_mode.
func cutLiteral(text string) (value, rest string, ok bool) {
	switch {
	case strings.HasPrefix(text, "'"):
		return cutQuoted(text[1:])
	case strings.HasPrefix(text, "x'"), strings.HasPrefix(text, "X'"):
		digits, rest, closed := strings.Cut(text[2:], "'")
		bytes, err := hex.DecodeString(digits)
		return string(bytes), rest, closed && err == nil
	case strings.HasPrefix(text, "0x"):
		rest = strings.TrimLeft(text[2:], "0123456789abcdefABCDEF")
		bytes, err := hex.DecodeString(text[2 : len(text)-len(rest)])
		return string(bytes), rest, err == nil
	}
	return "", text, false
}

func cutQuoted(text string) (value, rest string, ok bool) {
	var out []byte
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && i+1 < len(text):
			i++
			out = append(out, unescape(text[i]))
		case c != '\'':
			out = append(out, c)
		case strings.HasPrefix(text[i+1:], "'"):
			i++
			out = append(out, c)
		default:
			return string(out), text[i+1:], true
		}
	}
	return "", "", false
}

func unescape(c byte) byte {
	if i := strings.IndexByte("0nrtbZ", c); i >= 0 {
		return "\x00\n\r\t\b\x1a"[i]
	}
	return c
}
