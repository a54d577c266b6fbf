package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"

	"binlog-relay/internal/lab"
)

var built = struct {
	sync.Mutex
	paths map[bool]string // by race detector
}{paths: map[bool]string{}}

// Binary returns the relay's program: $RELAY_BINARY, or else one that is built
// once per process, with the race detector if the caller has it.
func (r *Rig) Binary() string {
	r.t.Helper()
	if path := os.Getenv("RELAY_BINARY"); path != "" {
		return path
	}
	race := hasRaceDetector() && !r.NoRace
	built.Lock()
	defer built.Unlock()
	if built.paths[race] == "" {
		path := filepath.Join(lab.ProcessDir(r.t), "binlog-relay")
		build := exec.Command("go", "build", fmt.Sprint("-race=", race), "-buildvcs=false", "-o", path, "binlog-relay/cmd/binlog-relay")
		if output, err := build.CombinedOutput(); err != nil {
			r.t.Fatalf("build the relay: %v\n%s", err, output)
		}
		built.paths[race] = path
	}
	return built.paths[race]
}

func hasRaceDetector() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}
