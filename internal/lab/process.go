package lab

import (
	"os"
	"os/exec"
	"syscall"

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
	if p.cmd.ProcessState != nil {
		return false
	}
	var info unix.Siginfo
	err := unix.Waitid(unix.P_PID, p.PID(), &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil)
	return err == nil && info.Signo == 0
}

// Signal sends a signal and does not wait.
func (p *Process) Signal(signal os.Signal) error { return p.cmd.Process.Signal(signal) }

// End sends a signal, waits for the exit and returns its status, which is -1
// after death by a signal. A process that outlasts Patience is killed.
func (p *Process) End(signal os.Signal) int {
	if p.cmd.ProcessState == nil {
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
