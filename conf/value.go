package conf

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// maxExponent is past the largest DOUBLE, in bits. It bounds the text of a number.
const maxExponent = 1100

// evaluate returns an expression's value. HCL's messages may quote the
// expression, so a secret gets general advice in their place.
func (d *decoder) evaluate(name string, expr hcl.Expression, secret bool) (cty.Value, bool) {
	value, mistakes := expr.Value(d.eval)
	if !mistakes.HasErrors() {
		return value, true
	}
	m, detail := mistakes[0], mistakes[0].Detail
	var lookup lookupError
	call, isCall := hcl.DiagnosticExtra[hclsyntax.FunctionCallDiagExtra](m)
	switch {
	case isCall && errors.As(call.FunctionCallError(), &lookup):
		detail = sentence(lookup)
	case secret:
		detail = passwordAdvice
	case len(expr.Variables()) > 0:
		detail = `Text goes in double quotes. For an environment variable, write env("NAME").`
	}
	d.report(expr.Range(), "Invalid "+name, detail)
	return cty.NilVal, false
}

func sentence(err error) string {
	text := err.Error()
	return strings.ToUpper(text[:1]) + text[1:] + "."
}

// scalarText returns a string as it is, and a number or a boolean as it is written.
func scalarText(v cty.Value) (string, bool) {
	switch {
	case v.IsNull() || !v.IsKnown():
		return "", false
	case v.Type() == cty.String:
		return unshield(v.AsString()), true
	case v.Type() == cty.Bool:
		return strconv.FormatBool(v.True()), true
	case v.Type() == cty.Number:
		f := v.AsBigFloat()
		if exponent := f.MantExp(nil); f.IsInf() || exponent > maxExponent || exponent < -maxExponent {
			return "", false
		}
		return f.Text('f', -1), true
	}
	return "", false
}

func (d *decoder) text(name string, expr hcl.Expression) (string, bool) {
	value, ok := d.evaluate(name, expr, false)
	if !ok {
		return "", false
	}
	text, ok := scalarText(value)
	if !ok {
		d.report(expr.Range(), "Invalid "+name, "One value is needed here: text in double quotes, a number, true or false.")
	}
	return text, ok
}

// parsed returns a setting as parse reads it, or zero if it is absent or wrong.
func parsed[T any](b *block, name string, parse func(string) (T, error)) (value T) {
	if !b.has(name) {
		return value
	}
	text, ok := b.text(name, b.body.Attributes[name].Expr)
	if !ok {
		return value
	}
	value, err := parse(text)
	if err != nil {
		b.fail(name, "Invalid "+name, sentence(err))
	}
	return value
}

func (b *block) nonEmpty(name string) string {
	return parsed(b, name, func(text string) (string, error) {
		if strings.TrimSpace(text) == "" || strings.ContainsRune(text, 0) {
			return "", errors.New("it must not be empty, or hold a zero byte")
		}
		return text, nil
	})
}

func (b *block) path(name string) string {
	if path := b.nonEmpty(name); path != "" {
		return b.resolve(path)
	}
	return ""
}

// keyword returns one of the choices. The first is the default.
func (b *block) keyword(name string, choices ...string) string {
	if !b.has(name) {
		return choices[0]
	}
	return parsed(b, name, func(text string) (string, error) {
		word := strings.ToLower(strings.TrimSpace(text))
		if slices.Contains(choices, word) {
			return word, nil
		}
		list := `"` + strings.Join(choices, `", "`) + `"`
		if meant := nearest(word, choices); meant != "" {
			return "", fmt.Errorf("did you mean %q? The choices are %s", meant, list)
		}
		return "", fmt.Errorf("the choices are %s", list)
	})
}

func (b *block) boolean(name string) bool {
	if !b.has(name) {
		return false
	}
	// HCL takes True for a variable.
	if value, err := parseBool(hcl.ExprAsKeyword(b.body.Attributes[name].Expr)); err == nil {
		return value
	}
	return parsed(b, name, parseBool)
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "on", "yes", "1":
		return true, nil
	case "false", "off", "no", "0":
		return false, nil
	}
	return false, errors.New("write true or false")
}

// integer returns a number from 1 to most, or 0 if the setting is absent.
func (b *block) integer(name string, most uint64) uint64 {
	return parsed(b, name, func(text string) (uint64, error) {
		n, err := strconv.ParseUint(text, 10, 64)
		if err != nil || n < 1 || n > most {
			return 0, fmt.Errorf("write a whole number from 1 to %d", most)
		}
		return n, nil
	})
}

// password insists on a string, because the number 007 would become "7".
func (b *block) password() (string, bool) {
	if !b.has("password") {
		return "", false
	}
	value, ok := b.evaluate("password", b.body.Attributes["password"].Expr, true)
	if !ok {
		return "", false
	}
	text, ok := scalarText(value)
	if !ok || value.Type() != cty.String {
		b.fail("password", "Invalid password", passwordAdvice)
		return "", false
	}
	return text, true
}
