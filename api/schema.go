package api

import (
	"reflect"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/barid/barid/api/ops"
	"github.com/barid/barid/webhook"
)

// enums lists the values of the types that have only a few.
var enums = map[reflect.Type][]any{}

func init() {
	enum(webhook.Live, webhook.Test)
	enum(webhook.RoleAdmin, webhook.RolePublisher, webhook.RoleSupport, webhook.RoleMerchant, webhook.RoleMonitor)
	enum(webhook.OriginPublished, webhook.OriginTest, webhook.OriginOperational)
	enum(webhook.Enabled, webhook.Disabled)
	enum(webhook.DisabledFailing, webhook.DisabledGone, webhook.DisabledManual, webhook.DisabledBlocked)
	enum(webhook.KindAutomatic, webhook.KindResend, webhook.KindSend, webhook.KindTest)
	enum(webhook.Pending, webhook.Succeeded, webhook.Failed, webhook.Cancelled, webhook.Skipped)
	enum(webhook.RecoveryRunning, webhook.RecoveryFinished, webhook.RecoveryStopped, webhook.RecoveryCancelled)
	enum(webhook.CancelEndpointDeleted, webhook.CancelRecovered, webhook.CancelRecoveryEnded, webhook.CancelExpired, webhook.CancelUnsubscribed)
	enum(webhook.WaitResume, webhook.WaitEnable, webhook.WaitSchedule, webhook.WaitRateLimit, webhook.WaitSlot, webhook.WaitResponse)
	enum(webhook.Causes()...)
	enum(webhook.VerdictEndpointDisabled, webhook.VerdictFailed, webhook.VerdictPending, webhook.VerdictDelivered, webhook.VerdictNoEndpoint)
}

func enum[T ~string](values ...T) {
	for _, value := range values {
		enums[reflect.TypeFor[T]()] = append(enums[reflect.TypeFor[T]()], value)
	}
}

// schemas derives JSON schemas from Go types.
type schemas struct{ huma.Registry }

func newSchemas() schemas {
	r := huma.NewMapRegistry("#/components/schemas/", func(t reflect.Type, hint string) string {
		name := huma.DefaultSchemaNamer(t, hint)
		if item, ok := strings.CutPrefix(name, "Page"); ok {
			return item + "Page"
		}
		return name
	})
	r.RegisterTypeAlias(reflect.TypeFor[webhook.Payload](), reflect.TypeFor[anyObject]())
	aliasField[string](r)
	aliasField[bool](r)
	aliasField[*int](r)
	aliasField[[]webhook.Member](r)
	aliasField[[]webhook.TypePattern](r)
	aliasField[map[string]string](r)
	return schemas{r}
}

// ref returns a reference to the schema of a struct.
func (s schemas) ref(t reflect.Type) *huma.Schema {
	ref := s.Schema(t, true, "")
	s.refine(t)
	return ref
}

// refine adds what huma cannot see in a type or in those within it.
func (s schemas) refine(t reflect.Type) {
	if t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		s.refine(t.Elem())
	}
	if t.Kind() != reflect.Struct {
		return
	}
	ref := s.Schema(t, true, "").Ref
	if ref == "" {
		return
	}
	object := s.SchemaFromRef(ref)
	object.AdditionalProperties = nil // Replies may gain fields.
	for _, field := range reflect.VisibleFields(t) {
		if property := object.Properties[jsonName(field)]; property != nil {
			if values, ok := enums[field.Type]; ok {
				property.Enum = values
			}
			switch field.Type.Kind() {
			case reflect.Slice:
				property.Nullable = false
			case reflect.Pointer:
				property.Nullable = !strings.Contains(field.Tag.Get("json"), ",omit")
			}
			s.refine(field.Type)
		}
	}
}

func jsonName(field reflect.StructField) string {
	name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	return name
}

type anyObject struct{}

// Schema implements huma.SchemaProvider.
func (anyObject) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Type: huma.TypeObject, AdditionalProperties: true, Description: "Any JSON object, kept byte for byte."}
}

type orNull[T any] struct{}

// Schema implements huma.SchemaProvider.
func (orNull[T]) Schema(r huma.Registry) *huma.Schema {
	schema := r.Schema(reflect.TypeFor[T](), true, "")
	schema.Nullable = true
	return schema
}

func aliasField[T any](r huma.Registry) {
	r.RegisterTypeAlias(reflect.TypeFor[ops.Field[T]](), reflect.TypeFor[orNull[T]]())
}
