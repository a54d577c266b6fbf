package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// table prints each row as soon as it is measured.
type table struct{ widths []int }

func newTable(title string, columns []string) *table {
	t := new(table)
	var rule []string
	for _, column := range columns {
		t.widths = append(t.widths, max(len(column), 9))
		rule = append(rule, strings.Repeat("-", t.widths[len(rule)]))
	}
	fmt.Printf("\n%s\n\n", title)
	t.row(columns...)
	t.row(rule...)
	return t
}

func (t *table) row(cells ...string) {
	for i, cell := range cells {
		fmt.Printf("| %-*s ", t.widths[i], cell)
	}
	fmt.Println("|")
}

func figure(x float64) string       { return fmt.Sprintf("%.2f", x) }
func millis(d time.Duration) string { return figure(d.Seconds() * 1000) }
func mebibytes(n uint64) string     { return fmt.Sprint(n >> 20) }

func onOff(on bool) string {
	if on {
		return "on"
	}
	return "off"
}

func quantile[T cmp.Ordered](values []T, q float64) T {
	return slices.Sorted(slices.Values(values))[int(q*float64(len(values)))]
}

func median[T cmp.Ordered](values []T) T { return quantile(values, 0.5) }
