package gatefile

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/rolloutgate/rolloutgate/internal/cli/input"
)

// maxDescribed bounds the work for a gate that is wrong all over.
const maxDescribed = 100

// describe words the server's refusals for a person, leaving out those that only follow from another.
func describe(o *input.Object, unknown []string, errs field.ErrorList) (problems input.Problems) {
	explained := map[string]bool{}
	for _, path := range unknown[:min(len(unknown), maxDescribed)] {
		parent, name, known := splitUnknown(path)
		hint, meant := unknownHint(name, known)
		if meant != "" {
			explained[parent], explained[join(parent, meant)] = true, true
		}
		problems = append(problems, o.Quote(o.KeyPosition(path), fmt.Sprintf("unknown field %.200q%s", path, hint)))
	}
	// A rule that could not run says nothing while the value that it tripped on is reported.
	if direct := slices.DeleteFunc(slices.Clone(errs), ruleCouldNotRun); len(direct) > 0 {
		errs = direct
	}
	for _, err := range errs[:min(len(errs), maxDescribed)] {
		path := fieldOf(err)
		if !explained[path] && (!ruleCouldNotRun(err) || !hasErrorBelow(errs, path)) {
			explained[path] = true
			problems = append(problems, o.Quote(o.Position(path), strings.TrimPrefix(path+": ", ": ")+reword(o, path, err)))
		}
	}
	problems.Sort()
	return problems
}

func ruleCouldNotRun(err *field.Error) bool {
	return strings.Contains(err.Detail, "evaluating rule") || strings.Contains(err.Detail, "no such overload")
}

func hasErrorBelow(errs field.ErrorList, path string) bool {
	return slices.ContainsFunc(errs, func(err *field.Error) bool { return strings.HasPrefix(err.Field, path+".") })
}

var quotedField = regexp.MustCompile(`^"(spec[^"]*)"| in (spec\S*)$`)

// fieldOf recovers the field for the few errors that the schema validator files under none.
func fieldOf(err *field.Error) string {
	if err.Field != "<nil>" && err.Field != "" {
		return err.Field
	}
	if match := quotedField.FindStringSubmatch(err.Detail); match != nil {
		return match[1] + match[2]
	}
	return ""
}

func join(parent, name string) string { return strings.TrimPrefix(parent+"."+name, ".") }

var (
	listIndex      = regexp.MustCompile(`\[\d+\]$`)
	metadataFields = []string{"name", "generateName", "namespace", "labels", "annotations", "generation", "finalizers", "ownerReferences"}
)

// walk follows a path through the schema, and returns the last schema with the parts of the path that remain.
func walk(path string) (at *schema.Structural, rest []string) {
	at, rest = theServer().schema, strings.Split(path, ".")
	for ; len(rest) > 0; rest = rest[1:] {
		next, found := at.Properties[listIndex.ReplaceAllString(rest[0], "")]
		if !found {
			break
		}
		if at = &next; next.Items != nil && listIndex.MatchString(rest[0]) {
			at = next.Items
		}
	}
	return at, rest
}

func splitUnknown(path string) (parent, name string, known []string) {
	at, rest := walk(path)
	name = strings.Join(rest, ".")
	parent = strings.TrimSuffix(strings.TrimSuffix(path, name), ".")
	if parent == "metadata" {
		return parent, name, metadataFields
	}
	return parent, name, slices.Sorted(maps.Keys(at.Properties))
}

func unknownHint(name string, known []string) (hint, meant string) {
	if meant := input.Closest(name, known); meant != "" {
		return fmt.Sprintf(": did you mean %q?", meant), meant
	}
	spec := theServer().schema.Properties["spec"]
	if homes := homesOf(name, "spec", &spec); len(homes) == 1 {
		return "; it belongs under " + homes[0], ""
	}
	return "; the fields here are " + strings.Join(known, ", "), ""
}

// homesOf lists where the schema has a field of that name.
func homesOf(name, path string, at *schema.Structural) (homes []string) {
	if at.Items != nil {
		return homesOf(name, path+"[]", at.Items)
	}
	for key, child := range at.Properties {
		if key == name {
			homes = append(homes, path)
		}
		homes = append(homes, homesOf(name, path+"."+key, &child)...)
	}
	return homes
}

var (
	ruleFailure = regexp.MustCompile(`^.* rule: `)
	wrongType   = regexp.MustCompile(`must be of type ([\w,]+)`)
	typeNames   = strings.NewReplacer("integer,string", "a whole number or a percentage", "string", "a string", "integer", "a whole number",
		"boolean", "true or false, unquoted", "array", "a list", "object", "a mapping")
)

func reword(o *input.Object, path string, err *field.Error) string {
	at, _ := walk(path)
	written := o.Text(path)
	detail := err.Detail
	if _, after, found := strings.Cut(detail, " in body "); found {
		detail = after
	}
	wantsType := wrongType.FindStringSubmatch(detail)
	switch {
	case err.Type == field.ErrorTypeRequired && detail == "":
		return "this field is required; add it"
	case err.Type == field.ErrorTypeDuplicate:
		return "this entry repeats an earlier one; rename or remove it"
	case isDuration(at) && (wantsType != nil || strings.HasPrefix(detail, "should match")):
		return fmt.Sprintf("%.40q is not a duration; %s", written, durationHint(written))
	case ruleCouldNotRun(err):
		return ruleFailure.ReplaceAllString(detail, "")
	case wantsType != nil && wantsType[1] == "integer" && strings.Trim(written, "-0123456789") == "" && len(written) >= len("2147483648"):
		return "this number is out of range"
	case err.Type == field.ErrorTypeNotSupported:
		return fmt.Sprintf("%.80q is not allowed%s", written, enumHint(written, at))
	case wantsType != nil && wantsType[1] == "string" && written != "":
		return fmt.Sprintf("must be a string; put it in quotes: %.80q", written)
	case wantsType != nil:
		return "must be " + typeNames.Replace(wantsType[1])
	case strings.HasPrefix(path, "metadata.") && err.Type == field.ErrorTypeInvalid:
		return fmt.Sprintf("%.80q: %s", fmt.Sprint(err.BadValue), detail)
	}
	return detail
}

func isDuration(at *schema.Structural) bool {
	return at.ValueValidation != nil && strings.Contains(at.ValueValidation.Pattern, "(ms|s|m|h)")
}

func durationHint(written string) string {
	if number, inDays := strings.CutSuffix(written, "d"); inDays {
		if days, err := strconv.ParseUint(number, 10, 16); err == nil {
			return fmt.Sprintf("the largest unit is h, so write %dh", 24*days)
		}
	}
	return "write a number and a unit (ms, s, m or h), such as 90s, 20m or 1h30m"
}

func enumHint(written string, at *schema.Structural) string {
	var allowed []string
	if at.ValueValidation != nil {
		for _, value := range at.ValueValidation.Enum {
			allowed = append(allowed, fmt.Sprint(value.Object))
		}
	}
	if meant := input.Closest(written, allowed); meant != "" {
		return fmt.Sprintf(": did you mean %q?", meant)
	}
	return "; use one of " + strings.Join(allowed, ", ")
}

var goField = regexp.MustCompile(`cannot unmarshal (\w+).* into Go struct field \w*\.(\S+) of type (\S+)`)

// metadataError words a failure to decode metadata, which the decoder tells in terms of Go.
func metadataError(err error) *field.Error {
	path, detail := field.NewPath("metadata"), "must be a mapping of name, namespace, labels and the like"
	if match := goField.FindStringSubmatch(err.Error()); match != nil {
		path, detail = path.Child(match[2]), "cannot be a JSON "+match[1]
		if match[3] == "string" {
			detail = "holds a " + match[1] + " where a string belongs; put it in quotes"
		}
	} else if !strings.Contains(err.Error(), "into Go value") {
		detail = fmt.Sprintf("%.200v", err)
	}
	return field.TypeInvalid(path, nil, detail)
}
