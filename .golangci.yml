version: "2"

run:
  build-tags: [soak]
  allow-serial-runners: true

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bidichk
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - gocritic
    - intrange
    - makezero
    - nilnesserr
    - nolintlint
    - reassign
    - revive
    - rowserrcheck
    - unconvert
    - usetesting
    - wastedassign

  exclusions:
    presets: [std-error-handling]

  settings:
    gocritic:
      disabled-checks: [appendAssign, ifElseChain]
    nolintlint:
      require-explanation: true
      require-specific: true
    usetesting:
      os-create-temp: false
    revive:
      rules:
        - name: context-keys-type
        - name: error-naming
        - name: error-return
        - name: errorf
        - name: exported
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: superfluous-else
        - name: unreachable-code
        - name: var-naming

    # Imports point down this list: cmd, configs, api, dispatcher, store, schedule, webhook.
    depguard:
      rules:
        webhook:
          list-mode: strict
          files: ["${base-path}/webhook/**", "!$test"]
          allow: [$gostd]
        schedule:
          list-mode: strict
          files: ["${base-path}/schedule/**", "!$test"]
          allow: [$gostd, github.com/barid/barid/webhook]
        store:
          list-mode: lax
          files: ["${base-path}/store/**"]
          deny:
            - {pkg: github.com/barid/barid/, desc: store imports only schedule and webhook}
          allow:
            - github.com/barid/barid/e2e/testbed
            - github.com/barid/barid/schedule
            - github.com/barid/barid/store
            - github.com/barid/barid/webhook
        dispatcher:
          files: ["${base-path}/dispatcher/**"]
          deny:
            - {pkg: github.com/barid/barid/api, desc: the API imports the dispatcher}
        leaves:
          list-mode: lax
          files: ["${base-path}/api/client/**", "${base-path}/configs/**"]
          deny:
            - {pkg: github.com/barid/barid/, desc: this package imports only webhook}
          allow:
            - github.com/barid/barid/api/client
            - github.com/barid/barid/configs
            - github.com/barid/barid/e2e/testbed
            - github.com/barid/barid/webhook
        wiring:
          files: ["${base-path}/{api,dispatcher,store,schedule,webhook}/**", "!$test"]
          deny:
            - {pkg: github.com/barid/barid/cmd, desc: cmd imports the rest}
            - {pkg: github.com/barid/barid/configs, desc: cmd hands settings to the other packages}
        testbed:
          files: ["${base-path}/{api,cmd,configs,dispatcher,store,schedule,webhook}/**", "!$test", "!**/*test/*.go"]
          deny:
            - {pkg: github.com/barid/barid/e2e, desc: only tests and bench use the testbed}
        viper:
          files: [$all, "!${base-path}/configs/**"]
          deny:
            - {pkg: github.com/spf13/viper, desc: settings are read in configs}
        queue:
          files: ["${base-path}/{api,cmd,configs,store}/**", "!$test"]
          deny:
            - {pkg: github.com/hibiken/asynq, desc: the queue belongs to dispatcher}
            - {pkg: github.com/redis/go-redis, desc: Redis belongs to dispatcher}
        sql:
          files: ["${base-path}/{api,cmd,configs,dispatcher,schedule}/**", "!$test"]
          deny:
            - {pkg: database/sql, desc: SQL belongs to store}
            - {pkg: github.com/jackc/pgx, desc: SQL belongs to store}
            - {pkg: modernc.org/sqlite, desc: SQL belongs to store}
