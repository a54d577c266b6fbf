// Package browser opens pages in headless Chromium, for tests.
package browser

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"time"

	"binlog-relay/internal/lab"
)

// DOM returns a page's document after its scripts have had some time. That time is simulated, and passes at once.
func DOM(t lab.T, url string, after time.Duration) string {
	t.Helper()
	return run(t, fmt.Sprintf("--virtual-time-budget=%d", after.Milliseconds()), "--dump-dom", url)
}

// Screenshot saves a page as a PNG file.
func Screenshot(t lab.T, url, path string, width, height int) {
	t.Helper()
	run(t, "--screenshot="+path, fmt.Sprintf("--window-size=%d,%d", width, height), "--hide-scrollbars", url)
}

func run(t lab.T, args ...string) string {
	t.Helper()
	flags := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--no-proxy-server", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--user-data-dir=" + lab.TempDir(t),
	}
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox") // Chromium refuses to run as root without it
	}
	program := lab.Chromium(t)
	ctx, cancel := context.WithTimeout(context.Background(), lab.Patience)
	defer cancel()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, append(flags, args...)...)
	cmd.Stderr = &stderr
	cmd.WaitDelay = 10 * time.Second
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("chromium: %v\n%s", err, lab.Tail(stderr.String(), 10))
	}
	return string(out)
}
