//go:build unix

package worker

import (
	"errors"
	"os"
	"syscall"
)

func tryLock(file *os.File, kind lockKind) (bool, error) {
	how := [...]int{unlocked: syscall.LOCK_UN, sharedLock: syscall.LOCK_SH, soleLock: syscall.LOCK_EX}[kind]
	err := syscall.Flock(int(file.Fd()), how|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return false, nil
	}
	return err == nil, os.NewSyscallError("flock", err)
}
