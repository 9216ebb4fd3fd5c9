;; Threads that the Boehm collector stops by signals.
(use-modules (ice-9 threads))
(display (n-par-map 3 (lambda (n) (gc) (apply + (sort (iota 30000 n -1) <))) '(1 2 3)))
(display (system* "true"))
