# The driver of one run. Its state is in the database and the bucket, so a new pod carries on from the last.
apiVersion: batch/v1
kind: Job
metadata:
  name: sparring-connect4
spec:
  backoffLimit: 20
  template:
    spec:
      nodeSelector:
        sparring/capacity: on-demand
      restartPolicy: Never
      automountServiceAccountToken: false
      containers:
        - name: driver
          image: sparring:0.1.0
          args:
            - sparring
            - train
            - connect4
            - --out=/data/connect4
            - --resume
            # A total for the run. --minutes would be granted afresh to each new pod.
            - --steps=100000000
            - --cluster=sparring-head-svc:6379
            - --database=$(DATABASE_URL)
            - --files=$(FILES_URL)
            - --set=cluster.learners=2
            - --set=device=cuda
          envFrom:
            - secretRef: {name: sparring-storage}
          env:
            - name: RAY_AUTH_TOKEN
              valueFrom:
                secretKeyRef: {name: sparring, key: auth_token}
          resources:
            requests: {cpu: "4", memory: 8Gi}
            limits: {cpu: "4", memory: 8Gi}
          volumeMounts:
            - {name: shared-memory, mountPath: /dev/shm}
      volumes:
        - name: shared-memory
          emptyDir: {medium: Memory}
