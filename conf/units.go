package conf

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

const day = 24 * time.Hour

var (
	durationTerm  = regexp.MustCompile(`^(\d+(?:\.\d+)?)\s*([A-Za-z]+)\s*`)
	durationUnits = map[string]time.Duration{
		"ms": time.Millisecond,
		"s":  time.Second, "sec": time.Second, "second": time.Second, "seconds": time.Second,
		"m": time.Minute, "min": time.Minute, "minute": time.Minute, "minutes": time.Minute,
		"h": time.Hour, "hour": time.Hour, "hours": time.Hour,
		"d": day, "day": day, "days": day,
		"w": 7 * day, "week": 7 * day, "weeks": 7 * day,
	}
	errDuration = errors.New(`write a number and a unit (s, m, h, d or w), as in "7d" or "1d12h", or 0 for no limit`)
)

// parseDuration adds days, weeks, spaces and any letter case to Go's own form.
func parseDuration(text string) (time.Duration, error) {
	text = strings.TrimSpace(text)
	if text == "0" {
		return 0, nil
	}
	var total float64
	for first := true; first || text != ""; first = false {
		term := durationTerm.FindStringSubmatch(text)
		if term == nil {
			return 0, errDuration
		}
		if first && term[2] == "M" { // a wrong guess would delete the log
			return 0, errors.New(`"M" could be minutes or months; write "m" for minutes, or use days, as in "30d"`)
		}
		number, err := strconv.ParseFloat(term[1], 64)
		unit, known := durationUnits[strings.ToLower(term[2])]
		if err != nil || !known {
			return 0, errDuration
		}
		total += number * float64(unit)
		text = text[len(term[0]):]
	}
	if total >= math.MaxInt64 {
		return 0, errors.New("it is over 292 years; write 0 for no limit")
	}
	return time.Duration(total), nil
}

func parseSize(text string) (uint64, error) {
	size, err := humanize.ParseBytes(strings.TrimSpace(text))
	// The library drops commas, and so would take "1,5GB" for 15 GB.
	if err != nil || strings.Contains(text, ",") {
		return 0, errors.New(`write a number and a unit, as in "500MB" or "1.5TiB", or 0 for no limit`)
	}
	return size, nil
}
