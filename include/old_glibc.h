/* What the headers of glibc 2.28 to 2.35 lack. A build against them includes this in every file. */
#pragma once

#ifndef __ASSEMBLER__
#include <pthread.h>
#include <semaphore.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#if !__GLIBC_PREREQ(2, 30)
static inline pid_t gettid(void)
{
    return (pid_t)syscall(SYS_gettid);
}

static inline ssize_t getdents64(int fd, void *buffer, size_t size)
{
    return syscall(SYS_getdents64, fd, buffer, size);
}
#endif

/* Newer releases keep these tables for programs that were linked against an older one. */
#if !__GLIBC_PREREQ(2, 32)
extern const char *const _sys_errlist[], *const sys_sigabbrev[];
extern int _sys_nerr;

static inline const char *strerrordesc_np(int error)
{
    return error >= 0 && error < _sys_nerr ? _sys_errlist[error] : NULL;
}

static inline const char *sigabbrev_np(int signal)
{
    return signal > 0 && signal < 32 ? sys_sigabbrev[signal] : NULL;
}
#endif

/* Only the agent's hooks define these. */
#if !__GLIBC_PREREQ(2, 30)
int pthread_cond_clockwait(pthread_cond_t *, pthread_mutex_t *, clockid_t, const struct timespec *);
int pthread_mutex_clocklock(pthread_mutex_t *, clockid_t, const struct timespec *);
int pthread_rwlock_clockrdlock(pthread_rwlock_t *, clockid_t, const struct timespec *);
int pthread_rwlock_clockwrlock(pthread_rwlock_t *, clockid_t, const struct timespec *);
int sem_clockwait(sem_t *, clockid_t, const struct timespec *);
#endif
#if !__GLIBC_PREREQ(2, 31)
int pthread_clockjoin_np(pthread_t, void **, clockid_t, const struct timespec *);
#endif
#if !__GLIBC_PREREQ(2, 34)
int close_range(unsigned first, unsigned last, int flags);
void closefrom(int first);
int execveat(int folder, const char *path, char *const arguments[], char *const environment[],
             int flags);
#endif

#ifndef CLOSE_RANGE_UNSHARE
#define CLOSE_RANGE_UNSHARE (1U << 1)
#endif
#ifndef AT_MINSIGSTKSZ
#define AT_MINSIGSTKSZ 51
#endif
#ifndef MREMAP_DONTUNMAP
#define MREMAP_DONTUNMAP 4
#endif
#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

/* From 424 on, a system call has one number on every architecture. */
#ifndef SYS_pidfd_send_signal
#define SYS_pidfd_send_signal 424
#endif
#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif
#ifndef SYS_clone3
#define SYS_clone3 435
#endif
#ifndef SYS_close_range
#define SYS_close_range 436
#endif
#ifndef SYS_openat2
#define SYS_openat2 437
#endif
#ifndef SYS_pidfd_getfd
#define SYS_pidfd_getfd 438
#endif
#ifndef SYS_faccessat2
#define SYS_faccessat2 439
#endif
#ifndef SYS_landlock_restrict_self
#define SYS_landlock_restrict_self 446
#endif
#endif
