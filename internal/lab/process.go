package lab

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Process is a child that dies with this process. It needs no goroutine, so
// leak checks do not see it.
type Process struct {
	cmd *exec.Cmd
}

// Spawn starts a command that appends its output to a log file.
func Spawn(t T, cmd *exec.Cmd, logPath string) *Process {
	t.Helper()
	log, err := os.OpenFile(logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	Must(t, err)
	defer func() { _ = log.Close() }()
	cmd.Stdout, cmd.Stderr = log, log
	// A group of its own keeps Ctrl-C from reaching the child before its parent.
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
	Must(t, cmd.Start())
	return &Process{cmd}
}

// PID returns the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Running reports whether the process has yet to exit.
func (p *Process) Running() bool {
	if p.Ended() {
		return false
	}
	var info unix.Siginfo
	err := unix.Waitid(unix.P_PID, p.PID(), &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil)
	return err == nil && info.Signo == 0
}

// Ended reports whether End has been called.
func (p *Process) Ended() bool { return p.cmd.ProcessState != nil }

// Signal sends a signal and does not wait.
func (p *Process) Signal(signal os.Signal) error { return p.cmd.Process.Signal(signal) }

// End sends a signal, waits for the exit and returns its status, which is -1
// after death by a signal. A process that outlasts Patience is killed.
func (p *Process) End(signal os.Signal) int {
	if !p.Ended() {
		_ = p.Signal(signal)
		_ = Poll(Patience, func() error {
			if p.Running() {
				return os.ErrDeadlineExceeded
			}
			return nil
		})
		_ = p.cmd.Process.Kill()
		_ = p.cmd.Wait()
	}
	return p.cmd.ProcessState.ExitCode()
}

// Memory returns a figure of a process's /proc status in bytes, such as VmRSS, or VmHWM for its peak.
func Memory(t T, pid int, figure string) uint64 {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	Must(t, err)
	_, rest, _ := strings.Cut(string(status), figure+":")
	var kib uint64
	_, err = fmt.Sscan(rest, &kib)
	Must(t, err)
	return kib << 10
}

// CPUTime returns the processor time that a process has used, in all its threads.
func CPUTime(t T, pid int) time.Duration {
	t.Helper()
	// This is the clock id that clock_getcpuclockid(3) returns.
	const scheduler = 2
	var used unix.Timespec
	Must(t, unix.ClockGettime(^int32(pid)<<3|scheduler, &used))
	return time.Duration(used.Nano())
}
