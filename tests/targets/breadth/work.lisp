;; Threads that SBCL's collector stops by SIGUSR2, and a stack overflow, which it survives.
(defun churn (n)
  (loop repeat 4 do (gc) sum (reduce #'+ (sort (loop for i below 100000 collect (mod (* i n) 1009)) #'<))))
(defun descend (depth) (1+ (descend (1+ depth))))
(print (mapcar #'sb-thread:join-thread
               (loop for n from 1 to 3 collect (sb-thread:make-thread #'churn :arguments (list n)))))
(print (handler-case (descend 0) (storage-condition () 'overflow)))
