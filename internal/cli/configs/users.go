package configs

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/cli/client"
	"github.com/weirmq/weir/internal/cli/command"
	"github.com/weirmq/weir/internal/cli/props"
	"github.com/weirmq/weir/internal/security/credential"
)

var (
	// nextCredential is the only comma that ends an --add-config pair for a user: any other may be in a password.
	nextCredential = regexp.MustCompile(`(?i),\s*(SCRAM-SHA-\d+\s*=)`)
	credentialText = regexp.MustCompile(`^(?:iterations=(-?\d+),\s*)?password=(.+)$`)
)

func (t *tool) runForUsers(connection *client.Flags) error {
	if command.Has(t.cmd, "describe") {
		return connection.Run(t.cmd, t.describeUsers)
	}
	requests, err := t.credentialChanges()
	if err != nil {
		return err
	}
	return connection.Run(t.cmd, func(ctx context.Context, c *client.Client) error { return t.alterUser(ctx, c, requests) })
}

// credentialChanges makes a request for each, as Kafka takes no more for one user. Deletions come last, so that
// a failure between two leaves the user some way in.
func (t *tool) credentialChanges() ([]kmsg.AlterUserSCRAMCredentialsRequest, error) {
	lists, deletions, err := t.changeFlags()
	if err != nil {
		return nil, err
	}
	var pairs []string
	for _, list := range lists {
		for pair := range strings.SplitSeq(nextCredential.ReplaceAllString(list, "\x00$1"), "\x00") {
			if name, _, found := strings.Cut(pair, "="); !found || strings.TrimSpace(name) == "" {
				return nil, command.Usagef("--add-config for a user takes SCRAM-SHA-512=[password=SECRET], or the like for SCRAM-SHA-256")
			}
			pairs = append(pairs, pair)
		}
	}
	additions, err := props.Load(t.value("add-config-file"), pairs)
	if err != nil {
		return nil, err
	}
	var requests []kmsg.AlterUserSCRAMCredentialsRequest
	for _, key := range additions.Keys() {
		upsertion, err := t.upsertion(key, additions.Peek(key))
		if err != nil {
			return nil, err
		}
		requests = append(requests, kmsg.AlterUserSCRAMCredentialsRequest{Upsertions: []kmsg.AlterUserSCRAMCredentialsRequestUpsertion{upsertion}})
	}
	for _, key := range deletions {
		mechanism, err := mechanismNamed(key)
		if err != nil {
			return nil, err
		}
		requests = append(requests, kmsg.AlterUserSCRAMCredentialsRequest{Deletions: []kmsg.AlterUserSCRAMCredentialsRequestDeletion{{Name: t.name, Mechanism: int8(mechanism)}}})
	}
	if len(requests) == 0 {
		return nil, command.Usagef("there is nothing to change; give credentials with --add-config, --add-config-file or --delete-config")
	}
	return requests, nil
}

// mechanismNamed does not repeat a wrong name, which may be a stray line of a password.
func mechanismNamed(key string) (credential.Mechanism, error) {
	mechanism, known := credential.Named(strings.ToUpper(strings.TrimSpace(key)))
	if !known {
		return 0, command.Usagef("a user's only settings are SCRAM-SHA-256 and SCRAM-SHA-512; this command does not manage quotas")
	}
	return mechanism, nil
}

// upsertion hashes the password here, so that it never leaves this process.
func (t *tool) upsertion(key, value string) (upsertion kmsg.AlterUserSCRAMCredentialsRequestUpsertion, err error) {
	mechanism, err := mechanismNamed(key)
	if err != nil {
		return upsertion, err
	}
	value = strings.TrimSpace(value)
	if strings.HasPrefix(value, "[") && strings.HasSuffix(value, "]") {
		value = value[1 : len(value)-1]
	}
	fields := credentialText.FindStringSubmatch(value)
	if fields == nil || strings.Contains(fields[2], ",iterations=") {
		return upsertion, command.Usagef("%s takes [password=SECRET] or [iterations=N,password=SECRET]", mechanism)
	}
	iterations := credential.MinIterations
	if fields[1] != "" && fields[1] != "-1" {
		iterations, err = strconv.Atoi(fields[1])
		if err != nil || iterations < credential.MinIterations || iterations > credential.MaxIterations {
			return upsertion, command.Usagef("%s takes %d to %d iterations, not %s", mechanism, credential.MinIterations, credential.MaxIterations, fields[1])
		}
	}
	upsertion = kmsg.AlterUserSCRAMCredentialsRequestUpsertion{Name: t.name, Mechanism: int8(mechanism), Iterations: int32(iterations), Salt: []byte(rand.Text())}
	upsertion.SaltedPassword, err = mechanism.SaltPassword(fields[2], upsertion.Salt, upsertion.Iterations)
	return upsertion, err
}

func (t *tool) alterUser(ctx context.Context, c *client.Client, requests []kmsg.AlterUserSCRAMCredentialsRequest) error {
	for done, request := range requests {
		response, err := request.RequestWith(ctx, c)
		if err == nil && len(response.Results) > 0 {
			err = client.Error(response.Results[0].ErrorCode, response.Results[0].ErrorMessage)
		}
		if err != nil {
			return fmt.Errorf("%d of %d changes were made: %w", done, len(requests), err)
		}
	}
	t.out.Linef("Completed updating config for user %s.", t.name)
	return nil
}

func (t *tool) describeUsers(ctx context.Context, c *client.Client) error {
	request := kmsg.NewPtrDescribeUserSCRAMCredentialsRequest()
	if t.named {
		request.Users = []kmsg.DescribeUserSCRAMCredentialsRequestUser{{Name: t.name}}
	}
	response, err := request.RequestWith(ctx, c)
	if err == nil {
		err = client.Error(response.ErrorCode, response.ErrorMessage)
	}
	if err != nil {
		return err
	}
	users := []entity{}
	for _, result := range response.Results {
		if err := client.Error(result.ErrorCode, result.ErrorMessage); errors.Is(err, kerr.ResourceNotFound) {
			continue // Kafka's tool prints nothing for it
		} else if err != nil {
			return fmt.Errorf("cannot describe user '%s': %w", result.User, err)
		}
		user := entity{Type: t.kind.plural(), Name: result.User}
		for _, info := range result.CredentialInfos {
			value := sourcedValue{credential.Mechanism(info.Mechanism).String(), new(fmt.Sprint("iterations=", info.Iterations)), "DYNAMIC_USER_CONFIG"}
			user.Configs = append(user.Configs, setting{sourcedValue: value, Synonyms: []sourcedValue{}})
		}
		users = append(users, user)
	}
	return t.out.Result(users, func() {
		for _, user := range users {
			var credentials []string
			for _, each := range user.Configs {
				credentials = append(credentials, each.String())
			}
			t.out.Linef("SCRAM credential configs for user-principal '%s' are %s", user.Name, strings.Join(credentials, ", "))
		}
	})
}
